package ops

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
)

func init() { Register[Dropout]("dropout") }

// Dropout zeroes a random share of the elements in training, and scales up the others to keep the mean.
// Otherwise it leaves them as they are. What it drops depends on its seed and on its layer's name.
// A graph gives another seed to one that would drop the same as an earlier one.
type Dropout struct {
	Elementwise
	Rate float64 `json:"rate"`
	Seed uint64  `json:"seed,omitempty"`
	// Draws, unless it is nil, counts those in runs that are not [Run.Seeded], over all graphs that have the op.
	Draws *atomic.Int64 `json:"-"`
}

// apartFrom returns the op with a seed that none of some nodes of a layer has.
func (op Dropout) apartFrom(nodes []*Node, layer string) Dropout {
	isSame := func(n *Node) bool {
		other, drops := n.Op.(Dropout)
		return drops && n.Name == layer && other.Seed == op.Seed
	}
	for slices.ContainsFunc(nodes, isSame) {
		op.Seed++
	}
	return op
}

// Infer implements [Op].
func (op Dropout) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	return in, cmp.Or(wantFloats(in[0]), check.Fraction("the dropout rate", op.Rate))
}

// Eval implements [Op].
func (Dropout) Eval(out, in []Tensor) { copy(out[0].Floats, in[0].Floats) }

// Kernel implements [Fast].
func (op Dropout) Kernel(n *Node, t Target) *Kernel {
	switch {
	case !t.isAnyOf(Rows, Tiles, Planes, Agents):
		return nil
	case !t.Backward:
		return &Kernel{Sharing: View}
	}
	op.Draws = cmp.Or(op.Draws, new(atomic.Int64))
	return &Kernel{Holds: t.floats(n.In[0]), Sharing: InPlace, Bind: func(m Memory) Pass {
		x := m.In[0].vectors()
		return &dropoutPass{
			op: op, stream: "dropout/" + n.Name, width: n.In[0].Width(),
			run: m.Run, x: x, y: m.Out[0].vectors(), factors: make([]vector, len(x)),
		}
	}}
}

type dropoutPass struct {
	op     Dropout
	stream string
	width  int
	run    *Run
	x, y   []vector
	// factors has zero or the scale, for each element of the last batch.
	factors []vector
	drawn   bool
}

func (p *dropoutPass) drops() bool { return p.run.Training && p.run.Averaged == 0 }

func (p *dropoutPass) Forward() {
	keepsLastDraw := !p.run.Seeded && p.run.Examining && p.drawn
	if p.drops() && !keepsLastDraw {
		step := p.run.Step
		if !p.run.Seeded {
			step = int(p.op.Draws.Add(1))
		}
		p.drawn = true
		parts := (p.width + stretch - 1) / stretch
		parallel.For(p.run.Threads, len(p.x)/p.width*parts, func(i int) { p.draw(step, i/parts, i%parts) })
	}
	p.scale(p.y, p.x)
}

// draw decides on a stretch of a tile, and on two values with each random word.
func (p *dropoutPass) draw(step, tile, part int) {
	const mostTiles = 1 << 24
	random := seed.Source(p.op.Seed, p.stream, int(p.run.Seed), step, part*mostTiles+p.run.FirstTile+tile)
	threshold, choices := uint64(p.op.Rate*(1<<32)), [2]float32{float32(1 / (1 - p.op.Rate)), 0}
	factors := kernel.Floats(stretchOf(kernel.Tile(p.factors, p.width, tile), part, parallel.Cut{}))
	for i := 0; i < len(factors); i += 2 {
		word := random.Uint64()
		factors[i] = choices[(word&math.MaxUint32-threshold)>>63]
		factors[i+1] = choices[(word>>32-threshold)>>63]
	}
}

func (p *dropoutPass) scale(y, x []vector) {
	if !p.drops() {
		copy(y, x)
		return
	}
	p.run.eachStretch(x, func(i int, c parallel.Cut) {
		kernel.Multiply(stretchOf(y, i, c), stretchOf(x, i, c), stretchOf(p.factors, i, c))
	})
}

func (p *dropoutPass) Backward(dIn, dOut [][]float32) { p.scale(vectorsOf(dIn[0]), vectorsOf(dOut[0])) }
