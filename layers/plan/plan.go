// Package plan runs a graph of operations, at a cost that follows its edges. It does not import Gorgonia.
//
// [Rewrite] folds and fuses nodes. [Compile] gives each node a kernel and a layout, and each value memory, which a later
// one takes over after its last reader. Training, evaluation and serving all run such a [Schedule].
// A [Plan] is the two schedules that serve a graph: one for a sample, and one for a tile.
//
// Only serving rewrites the graph. Training and validation run it as it is, since its weights keep changing and
// plug-ins look at the values of each layer.
//
// A node that works along its last axes is the same node on more samples. The planner folds the axes before those into
// the batch, and asks the op for a kernel of the folded node. So the kernels of a perceptron run a transformer, on
// tiles of 32 consecutive tokens. A constant that differs from row to row is repeated for each sample first. One
// sample that is served fills tiles with its own rows, or loops over them if they are six or fewer.
//
// A [Population] is the graph of one step, compiled for 32 agents. No conversion leads out of that layout: if a node
// has no kernel for it, the agents run one at a time.
package plan

import (
	"fmt"
	"slices"
	"sync"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Plan runs a graph whose constants no longer change. Any number of goroutines may use it at once,
// and each call runs on its caller's alone. A sequence comes one frame at a time.
//
// A few samples go through all nodes one by one, in the layout Rows. More go one by one through the nodes up to the
// last that gains nothing by Tiles, and through the others in tiles. A sample's result is the same either way.
// A sample that has many rows, such as tokens, fills tiles by itself.
type Plan struct {
	// rows has a step for each node, and tiles for the last ones.
	rows, tiles *Schedule
	// ends has the types of the inputs and outputs.
	ends *ops.Graph
	// takesChunks says that the tiles are for some frames of sequences, and not for samples.
	takesChunks bool

	rowMemory, tileMemory sync.Pool
}

// A tileWorkspace also has room for the rows that are to fill its inputs, one value after another.
type tileWorkspace struct {
	*Workspace
	gathered []float32
}

// Options say how a plan is made.
type Options struct {
	// NoRewrites runs the graph as it is, which is slower. It is for tests.
	NoRewrites bool
}

var (
	oneRow  = ops.Target{Layout: ops.Rows, Samples: 1, Frames: 1, Serving: true}
	oneTile = ops.Target{Layout: ops.Tiles, Samples: ops.Lanes, Frames: 1, Serving: true}
)

// New returns the plan for a graph, which it does not change.
func New(g *ops.Graph, o Options) (_ *Plan, err error) {
	if !o.NoRewrites && len(g.Inputs) > 0 && !slices.Contains(g.Outputs, nil) {
		if g, err = Rewrite(g); err != nil {
			return nil, err
		}
	}
	p := new(Plan)
	tail, target := tailOf(g), oneTile
	isWhole := len(tail.Nodes) == len(g.Nodes)
	p.takesChunks = isWhole && g.Inputs[0].HasTime() && len(g.Inputs) > 1
	if p.takesChunks {
		tail, target.Frames = g, ChunkFrames
	}
	if p.rows, err = compile(g, Goal{Target: oneRow}, tail); err != nil {
		return nil, err
	}
	p.ends = endsOf(g)
	if p.tiles, err = compile(tail, Goal{Target: target}, new(ops.Graph)); err != nil {
		return nil, err
	}
	gathered := ops.Lanes * lists.Sum(p.rows.handed, func(v *stored) int { return v.floats })
	if err := memory.Check("the network", p.rows.Bytes()+p.tiles.Bytes()+4*float64(gathered)); err != nil {
		return nil, err
	}
	p.rows.freeze()
	p.tiles.freeze()
	p.rowMemory.New = func() any { return p.rows.Bind(&ops.Run{Threads: 1, Samples: 1}) }
	p.tileMemory.New = func() any {
		return &tileWorkspace{p.tiles.Bind(&ops.Run{Threads: 1, Samples: ops.Lanes}), make([]float32, gathered)}
	}
	return p, nil
}

// freeze loads the constants for good, and lets go of the graph.
func (s *Schedule) freeze() {
	s.Load(1)
	s.forms, s.wishes, s.drives = nil, nil, nil
	for _, step := range s.Steps {
		step.Node, step.kernel.Load = nil, nil
	}
}

// tailOf returns the last nodes of a graph that all gain by tiles. Its inputs are the values from before them
// that they read, or that are outputs.
func tailOf(g *ops.Graph) *ops.Graph {
	turn, drives := len(g.Nodes), drivesOf(g)
	for turn > 0 && gainsByTiles(g.Nodes[turn-1], drives[g.Nodes[turn-1]]) {
		turn--
	}
	tail, isKnown := &ops.Graph{Nodes: g.Nodes[turn:], Outputs: g.Outputs}, map[*ops.Value]bool{}
	take := func(values []*ops.Value) {
		for _, v := range values {
			if v.IsComputed() && !isKnown[v] {
				tail.Inputs, isKnown[v] = append(tail.Inputs, v), true
			}
		}
	}
	for _, n := range tail.Nodes {
		take(n.In)
		for _, v := range n.Out {
			isKnown[v] = true
		}
	}
	take(g.Outputs)
	return tail
}

// enoughRows is the number with which one sample fills its tiles about as well as many do, and stays in the cache.
const enoughRows = 24

// gainsByTiles reports whether a node has a kernel for a tile of samples, and one sample leaves too many lanes empty.
func gainsByTiles(n *ops.Node, isDrive bool) bool {
	if isDrive {
		return withSteps(n).Rows < enoughRows
	}
	goal := Goal{Target: oneTile}
	c, k := goal.firstOf(goal.choices(n))
	return k != nil && c.formOf(n.Out[0]).rows < enoughRows
}

// rowsOf returns some samples of a value in rows, from a slice in which they lie one after another.
func (v *stored) rowsOf(all []float32, first, n int) []float32 {
	return all[first*v.floats:][:n*v.floats]
}

// fewSamples is the number up to which a tile takes longer than its samples one by one.
const fewSamples = 6

// Run computes the outputs for some samples. There is a slice for each of the graph's outputs and inputs, in which the
// samples lie one after another. For integers there is [Plan.Eval].
// Run allocates nothing after a goroutine's first call, unless some op has no kernel.
func (p *Plan) Run(out, in [][]float32) error {
	samples, err := p.count(out, in)
	if err != nil {
		return err
	}
	return p.run(out, in, samples)
}

func (p *Plan) run(out, in [][]float32, samples int) error {
	w := p.rowMemory.Get().(*Workspace)
	defer p.rowMemory.Put(w)
	for first := 0; first < samples; {
		if n := min(samples-first, ops.Lanes); n > fewSamples && len(p.tiles.Steps) > 0 && !p.takesChunks {
			p.runTile(w, out, in, first, n)
			first += n
			continue
		}
		p.runRow(w, w.Passes, in, first)
		for i, v := range p.rows.outputs {
			copy(v.rowsOf(out[i], first, 1), w.Out[i].Values())
		}
		first++
	}
	return w.TakeError()
}

// count returns the number of samples in the arguments of Run.
func (p *Plan) count(out, in [][]float32) (samples int, err error) {
	if err := checkFloats(p.ends.Inputs, p.ends.Outputs); err != nil {
		return 0, err
	}
	inputs, outputs := p.rows.inputs, p.rows.outputs
	if len(in) != len(inputs) || len(out) != len(outputs) {
		return 0, fmt.Errorf("there are %d inputs and %d outputs, want %d and %d",
			len(in), len(out), len(inputs), len(outputs))
	}
	samples = len(in[0]) / inputs[0].floats
	for i, v := range inputs {
		if len(in[i]) != samples*v.floats {
			return 0, fmt.Errorf("input %d has %d values, want %d for each of %d samples",
				i, len(in[i]), v.floats, samples)
		}
	}
	for i, v := range outputs {
		if len(out[i]) != samples*v.floats {
			return 0, fmt.Errorf("output %d has room for %d values, want %d for each of %d samples",
				i, len(out[i]), v.floats, samples)
		}
	}
	return samples, nil
}

// runRow takes one sample through some first passes.
func (p *Plan) runRow(w *Workspace, passes []ops.Pass, in [][]float32, sample int) {
	for i, v := range p.rows.inputs {
		copy(w.In[i].Values(), v.rowsOf(in[i], sample, 1))
	}
	for _, pass := range passes {
		pass.Forward()
	}
}

// runTile takes n samples through the head one by one, and then through the rest together.
func (p *Plan) runTile(w *Workspace, out, in [][]float32, first, n int) {
	tile := p.tileMemory.Get().(*tileWorkspace)
	defer p.tileMemory.Put(tile)
	for k := 0; k < n && p.rows.head > 0; k++ {
		p.runRow(w, w.Passes[:p.rows.head], in, first+k)
		gathered := tile.gathered
		for _, v := range p.rows.handed {
			copy(v.rowsOf(gathered, k, 1), w.buffer(v).Values())
			gathered = gathered[ops.Lanes*v.floats:]
		}
	}
	gathered := tile.gathered
	for i, v := range p.rows.handed {
		rows := gathered
		if p.rows.head == 0 { // so the value is an input, which need not be copied first
			rows = v.rowsOf(in[-1-v.source], first, n)
		}
		if v.isFloat {
			kernel.Interleave(kernel.AsLanes(tile.In[i].Values()), n, func(k int) []float32 { return v.rowsOf(rows, k, 1) })
		} else { // integers stay in rows
			copy(tile.In[i].Values(), v.rowsOf(rows, 0, n))
		}
		gathered = gathered[ops.Lanes*v.floats:]
	}
	w.Run.Fail(tile.Forward())
	for i, v := range p.rows.outputs {
		if v.isFloat {
			kernel.Deinterleave(v.rowsOf(out[i], first, n), kernel.AsLanes(tile.Out[i].Values()))
		} else {
			copy(v.rowsOf(out[i], first, n), tile.Out[i].Values())
		}
	}
}
