package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A pipelineReverse takes a gradient back through the stages. It holds one only for
// the values that are yet to pass theirs on, and the branches of a sum share theirs.
type pipelineReverse struct {
	*pipeline
	backs     []reversePass // of the stages that are in tiles
	gradients [][]lanes     // of each value, or nil
	spare     buffers
}

func (p *pipeline) reverse() reversePass {
	r := &pipelineReverse{pipeline: p, backs: make([]reversePass, len(p.stages)), gradients: make([][]lanes, len(p.values))}
	for i, st := range p.stages {
		if pass, ok := st.pass.(reversible); ok {
			r.backs[i] = pass.reverse()
		}
	}
	return r
}

// wanted marks the values whose gradient something that trains depends on.
func (r *pipelineReverse) wanted() []bool {
	wanted := []bool{!r.fixedInput}
	for _, st := range r.stages {
		follows := slices.ContainsFunc(st.from, func(value int) bool { return wanted[value] })
		wanted = append(wanted, follows || slices.ContainsFunc(st.params, (*Param).Trains))
	}
	return wanted
}

func (r *pipelineReverse) backward(s *scope, grads [][]float32, dy, _, _ []lanes) {
	last, wanted := len(r.stages), r.wanted()
	r.release(0)
	r.gradients[last] = r.spare.take(r.tiles, len(dy)/r.tiles)
	copyTiles(s.threads, r.gradients[last], dy)
	for i, st := range slices.Backward(r.stages) {
		own := grads[st.first:][:len(st.params)]
		switch {
		case !wanted[i+1]:
			for _, grad := range own {
				clear(grad)
			}
		case st.branches != nil:
			r.split(s, st, r.gradients[i+1], wanted)
		default:
			r.through(s, i, own, wanted[st.from[0]])
		}
		r.release(i + 1)
	}
}

// through takes the gradient of a stage's result to its parameters and, if that is wanted, to its input.
func (r *pipelineReverse) through(s *scope, i int, grads [][]float32, wanted bool) {
	from := r.stages[i].from[0]
	dx, dy, y, x := []lanes(nil), r.gradients[i+1], r.values[i+1], r.values[from]
	if wanted {
		dx = r.spare.take(r.tiles, len(x)/r.tiles)
	}
	if pass, ok := r.stages[i].pass.(planarPass); ok {
		pass.backward(s, grads, dx, dy, y, x)
	} else if r.backs[i].backward(s, grads, dy, y, x); wanted {
		r.backs[i].inputs(s, dx)
	}
	if wanted {
		r.accumulate(s, from, dx)
	}
}

// split hands a gradient to the branches that meet at a stage.
func (r *pipelineReverse) split(s *scope, st *stage, dy []lanes, wanted []bool) {
	g := st.branches
	for branch, from := range st.from {
		if !wanted[from] {
			continue
		}
		dx := dy
		if g.how != bySum {
			dx = r.spare.take(r.tiles, g.parts[branch].Outputs())
			g.part(branch, r.tiles, dx, dy)
		}
		r.accumulate(s, from, dx)
	}
}

// accumulate adds to the gradient of a value.
func (r *pipelineReverse) accumulate(s *scope, value int, more []lanes) {
	if before := r.gradients[value]; before != nil {
		sum := r.spare.take(r.tiles, len(more)/r.tiles)
		parallel.For(s.threads, stretches(sum), func(i int) {
			kernel.Add(kernel.Floats(stretchOf(sum, i)), kernel.Floats(stretchOf(before, i)), kernel.Floats(stretchOf(more, i)))
		})
		r.free(more)
		r.release(value)
		more = sum
	}
	r.gradients[value] = more
}

func (r *pipelineReverse) release(value int) {
	if gradient := r.gradients[value]; gradient != nil {
		r.gradients[value] = nil
		r.free(gradient)
	}
}

// free makes a buffer spare, unless it is the gradient of some value.
func (r *pipelineReverse) free(buffer []lanes) {
	if !slices.ContainsFunc(r.gradients, func(other []lanes) bool { return other != nil && &other[0] == &buffer[0] }) {
		r.spare = append(r.spare, buffer)
	}
}

func (r *pipelineReverse) inputs(s *scope, dx []lanes) { copyTiles(s.threads, dx, r.gradients[0]) }

// A relayout moves an image from tiles to planes, or back.
type relayout struct {
	image    kernel.Image
	toPlanes bool
	loop     batchLoop
}

func newRelayout(m Image, toPlanes bool) *relayout {
	p := &relayout{image: kernel.Image(m), toPlanes: toPlanes}
	p.loop.set(func(t int, c parallel.Cut) { p.move(p.loop.scope, t, c, p.loop.y, p.loop.x, toPlanes) })
	return p
}

func (p *relayout) move(s *scope, t int, c parallel.Cut, dst, src []lanes, toPlanes bool) {
	dst, src = kernel.Tile(dst, p.image.Size(), t), kernel.Tile(src, p.image.Size(), t)
	if _, n := s.samplesIn(t); toPlanes {
		p.image.ToPlanes(dst, src, n, c)
	} else {
		p.image.ToTile(dst, src, n, c)
	}
}

func (*relayout) load(*scope)                      {}
func (p *relayout) forward(s *scope, y, x []lanes) { p.loop.run(s, len(y)/p.image.Size(), y, x) }

func (p *relayout) backward(s *scope, _ [][]float32, dx, dy, _, _ []lanes) {
	s.eachTile(dy, p.image.Size(), func(t int, c parallel.Cut) { p.move(s, t, c, dx, dy, !p.toPlanes) })
}
