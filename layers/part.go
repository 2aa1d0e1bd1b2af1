package layers

import (
	"errors"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers/internal/tape"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A part is the Gorgonia graph for some samples of a batch, which are all of them unless the batch runs in halves.
//
// Long sequences go through it in chunks. A first sweep keeps the states between the chunks. The second goes from the
// last chunk to the first, runs the graph on each, and passes the states' gradients on. So the gradient is exact.
type part struct {
	machine
	first, size int
	scope       *tape.Scope
	net         *tape.Attachment
	feeder      *feeder
	result      scorer
	lessons     *lessons // or nil

	// Of the last run:
	tally  tally
	err    error
	chunks int
	seams  [][]float32 // each state before each chunk
	sums   [][]float32 // of the chunks' gradients
}

// trainingSchedule returns that for some samples, and its target. It takes sequences whole if a tile of them fits in
// ops.KeptBytes. Otherwise a square root keeps both the chunk and the states between the chunks small.
func trainingSchedule(g *ops.Graph, samples int, f feed) (*plan.Schedule, ops.Target, error) {
	t := ops.Target{Layout: f.layout, Samples: kernel.Width, Frames: f.longest, Backward: true}
	if f.longest > plan.ChunkFrames {
		whole, err := plan.Compile(g, plan.Goal{Target: t})
		if err != nil {
			return nil, t, err
		}
		if whole.Bytes() > ops.KeptBytes {
			t.Frames = max(plan.ChunkFrames, int(math.Sqrt(float64(f.longest))))
		}
	}
	t.Samples = samples
	schedule, err := plan.Compile(g, plan.Goal{Target: t})
	t.Samples = kernel.Tiles(samples) * kernel.Width
	return schedule, t, err
}

// trainingBytes returns about how much memory the values of a part take.
func trainingBytes(g *ops.Graph, samples int, f feed) (float64, error) {
	schedule, t, err := trainingSchedule(g, samples, f)
	if err != nil {
		return 0, err
	}
	const copies = 3 // the outputs' targets, and their slopes before and after scaling
	floats := copies * float64(g.Outputs[0].Floats(t.Samples, t.Frames))
	for _, state := range g.Inputs[1:] {
		floats += float64(f.longest/t.Frames) * float64(state.Floats(t.Samples, 1))
	}
	return schedule.Bytes() + 4*floats, nil
}

// checkMemory refuses to train a network that cannot fit.
func (p *Program) checkMemory(f feed) error {
	edges := lists.Sum(p.net.synapses, func(s *Synapses) int { return s.wiring.Len() })
	check := func(batch int) error {
		bytes, err := trainingBytes(p.built.Graph, batch, f)
		if err != nil {
			return err
		}
		return memory.Check(fmt.Sprintf("training %d edges in batches of %d", edges, batch), float64(edges)*memory.TrainedEdge+bytes)
	}
	err := check(p.batch)
	switch {
	case err == nil || f.longest == 1:
		return err
	case check(kernel.Width) == nil: // below one tile, a smaller batch saves nothing
		return fmt.Errorf("sequences of %d steps: %w; want a smaller batch, such as %d", f.longest, err, kernel.Width)
	}
	return fmt.Errorf("sequences of %d steps: %w; want shorter ones, as --window cuts them from a table", f.longest, err)
}

func (p *Program) newPart(v variant, first, size int) (*part, error) {
	if err := p.checkMemory(v.feed); err != nil {
		return nil, err
	}
	own := &part{first: first, size: size, lessons: p.lessons}
	var err error
	own.run, err = tape.Compile(func(g *gorgonia.ExprGraph) (gorgonia.Nodes, error) {
		own.scope = tape.NewOwned(p.threads, size, p.seed)
		loss, err := own.attach(g, p.net, p.built.Graph, v.feed)
		if err != nil {
			return nil, err
		}
		trained := lists.Filter(p.net.body.params, func(p *Param) bool { return p.Trains() && v.gradients })
		if err := differentiate(loss, trained); err != nil {
			return nil, err
		}
		return own.adopt(loss, p.net.body.params, trained, v.watch)
	})
	own.loss = func() (float64, error) { return own.tally.score().Loss, nil }
	return own, err
}

// attach adds a network's graph and its loss to a Gorgonia graph.
func (p *part) attach(to *gorgonia.ExprGraph, n *Network, g *ops.Graph, f feed) (loss *gorgonia.Node, err error) {
	schedule, t, err := trainingSchedule(g, p.size, f)
	if err != nil {
		return nil, err
	}
	var y *gorgonia.Node
	if p.net, y, err = p.scope.AttachFed(to, g, schedule); err != nil {
		return nil, err
	}
	p.result = newScorer(g, t.Frames, f.tokens)
	p.result.deviations = targetDeviations(n.loss, g)
	targets, memory := p.scope.Input(to, "targets", g.Outputs[0].Floats(1, t.Frames))
	p.feeder = newFeeder(p.net.Workspace, t, memory)
	if p.lessons != nil {
		p.result.teacher, p.result.taught = p.lessons.Teacher, make([]lanes, len(memory))
	}
	return attachLoss(p.scope, n.loss, y, targets, &p.result)
}

// differentiate adds the gradients of some parameters to the graph of a loss.
func differentiate(loss *gorgonia.Node, trained []*Param) error {
	if len(trained) == 0 {
		return nil
	}
	err := check.Safely(func() error {
		_, err := gorgonia.Grad(loss, lists.Map(trained, func(p *Param) *gorgonia.Node { return p.node(loss.Graph()) })...)
		return err
	})
	if err != nil {
		return fmt.Errorf("taking the gradient of the loss: %w", err)
	}
	if err := tape.CheckStockOps(loss.Graph()); err != nil {
		return fmt.Errorf("the gradient of the loss: %w", err)
	}
	return nil
}

func (p *part) runRows(set *samples.Set, rows []int, step int, m mode) error {
	p.setMode(m)
	for _, s := range p.scopes {
		s.Step, s.Training = step, !m.predicts
	}
	p.chunks, p.replay = p.feeder.take(set, rows), nil
	if p.chunks == 1 {
		err := p.playChunk(0)
		p.tally, p.gradients = p.result.tally, p.played
		return err
	}
	if m.NoteKinks {
		return errors.New("the sequences go through the network in chunks: for a Hessian-vector product, want shorter ones")
	}
	p.replay = p.sweepBackward
	if err := p.sweepForward(); err != nil {
		return err
	}
	return p.sumChunks()
}

func (p *part) fill(chunk int) {
	p.scope.FirstTile = p.first/kernel.Width + chunk*p.feeder.frames*p.feeder.tiles
	p.feeder.fill(chunk)
	if p.lessons != nil {
		p.lessons.fill(&p.result, p.feeder.rows, p.feeder.Run.FirstFrame)
	}
}

// playChunk runs the graph on one, from the states that the workspace has.
func (p *part) playChunk(chunk int) error {
	isLast := chunk == p.chunks-1
	p.net.Unscored = !isLast && !p.result.everyFrame
	if g := p.net.Gradients; g != nil {
		for i, dNext := range g.Out[1:] {
			if isLast {
				clear(dNext)
			} else {
				copy(dNext, g.In[1+i])
			}
		}
	}
	p.fill(chunk)
	err := p.play()
	if g := p.net.Gradients; g != nil && err == nil && chunk > 0 { // Gorgonia stops at the parameters, short of the states
		g.Finish()
	}
	return err
}

// sweepForward keeps the states before each chunk.
func (p *part) sweepForward() error {
	states := p.net.In[1:]
	for len(p.seams) < p.chunks*len(states) {
		p.seams = append(p.seams, make([]float32, len(states[len(p.seams)%len(states)].Values())))
	}
	p.net.Load(p.scope.Threads)
	for chunk := range p.chunks - 1 {
		p.fill(chunk)
		if err := p.net.Forward(); err != nil {
			return err
		}
		for i, next := range p.net.Out[1:] {
			copy(p.seams[(chunk+1)*len(states)+i], next.Values())
		}
		p.net.Carry()
	}
	return nil
}

// sweepBackward is the machine's replay.
func (p *part) sweepBackward(visit func(isLast bool)) error {
	states := p.net.In[1:]
	for chunk := p.chunks - 1; chunk >= 0; chunk-- {
		for i, state := range states {
			copy(state.Values(), p.seams[chunk*len(states)+i])
		}
		if err := p.playChunk(chunk); err != nil {
			return err
		}
		visit(chunk == p.chunks-1)
	}
	return nil
}

// sumChunks leaves the tally and the gradients of all chunks.
func (p *part) sumChunks() error {
	if p.sums == nil {
		p.sums = make([][]float32, len(p.trained))
	}
	p.tally = tally{}
	err := p.sweepBackward(func(isLast bool) {
		if !p.net.Unscored {
			p.tally = total([]tally{p.tally, p.result.tally})
		}
		for i, grad := range p.played {
			if isLast {
				p.sums[i] = append(p.sums[i][:0], grad...)
			} else {
				kernel.Add(p.sums[i], p.sums[i], grad)
			}
		}
	})
	p.gradients = p.sums
	return err
}
