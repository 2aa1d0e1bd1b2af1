package plan

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/layers/ops"
)

// A Population runs [ops.Lanes] networks that have one graph and parameters of their own, each in a group of episodes.
// It takes one step at a time, so the graph is as [ops.Graph.OneStep] makes it. It is for one goroutine.
type Population struct {
	w        *Workspace
	x, y     []ops.Episodes
	lanewise []ops.Lanewise
	stateful []ops.Stateful
	// alone is the pass that does all the work, if there is such a one. The caller then writes and reads its memory.
	alone ops.Stateful
}

// NewPopulation returns that of a graph, which must not be rewired afterwards. All lanes are yet to be loaded.
// It is an error if a node has no kernel for the layout [ops.Agents].
func NewPopulation(g *ops.Graph) (*Population, error) {
	s, err := Compile(g, Goal{Target: ops.ForAgents()})
	if err != nil {
		return nil, err
	}
	w := s.Bind(&ops.Run{Threads: 1, Samples: ops.AgentSamples})
	p := &Population{w: w, x: w.In[0].Episodes(), y: w.Out[0].Episodes()}
	for i, pass := range w.Passes {
		n := s.Steps[i].Node
		if l, ok := pass.(ops.Lanewise); ok {
			p.lanewise = append(p.lanewise, l)
		} else if slices.ContainsFunc(n.In, isParam) {
			return nil, fmt.Errorf("layer %q has parameters, and its pass has no LoadLane: want one for agents", n.Name)
		}
		if s, ok := pass.(ops.Stateful); ok {
			p.stateful = append(p.stateful, s)
		}
	}
	if len(s.Steps) == 1 && len(p.stateful) == 1 && s.OutputSource(0) == 0 {
		p.alone = p.stateful[0]
	}
	p.Load()
	return p, nil
}

func isParam(v *ops.Value) bool {
	if v == nil {
		return false
	}
	_, ok := v.Constant.(ops.Param)
	return ok
}

// Load takes in the present constants that all lanes share.
func (p *Population) Load() { p.w.Load(1) }

// LoadLane takes the present parameters into a lane.
func (p *Population) LoadLane(lane int) {
	for _, pass := range p.lanewise {
		pass.LoadLane(lane)
	}
}

// Rest sets the inputs and the states to zeros.
func (p *Population) Rest() {
	clear(p.Inputs())
	p.w.Rest()
}

// Inputs returns those of the next step, for the caller to set.
func (p *Population) Inputs() []ops.Episodes {
	if p.alone != nil {
		return p.alone.Input()
	}
	return p.x
}

// Step takes one. It returns the outputs, which last until the next and must not be changed.
func (p *Population) Step() ([]ops.Episodes, error) {
	if p.alone != nil {
		return p.alone.Step(), p.w.TakeError()
	}
	return p.y, p.w.Forward()
}

// Activity returns the mean magnitude of one network's recurrent neurons, over the steps since the last rest.
// A clamped neuron counts as zero.
func (p *Population) Activity(episode, lane, steps int) float64 {
	sum, count := 0.0, 0
	for _, pass := range p.stateful {
		sums, neurons := pass.Activity()
		sum, count = sum+float64(sums[episode][lane]), count+neurons
	}
	return sum / float64(steps*max(count, 1))
}

// checkAgents returns an error unless a graph can run in that layout, from which no conversion leads to another.
func checkAgents(g *ops.Graph, t ops.Target) error {
	if t.Samples != ops.AgentSamples || t.Frames != 1 || t.Serving || t.Backward {
		return fmt.Errorf("the target is %+v, want %d samples of one frame, and neither serving nor gradients",
			t, ops.AgentSamples)
	}
	reads, kept := g.Reads(), 0
	for _, n := range g.Nodes {
		k := kernelOf(n, t)
		if k == nil {
			return fmt.Errorf("layer %q: %s has no kernel for agents", n.Name, ops.NameOf(n.Op))
		}
		if !k.KeepsState {
			continue
		}
		state, next := n.In[1], n.Out[1]
		i := slices.Index(g.Inputs, state)
		if i < 1 || i != slices.Index(g.Outputs, next) || reads[state] > 1 || reads[next] > 1 {
			return fmt.Errorf("layer %q shares its state with another node, want one of its own for agents", n.Name)
		}
		kept++
	}
	if len(g.Inputs) != 1+kept || len(g.Outputs) != 1+kept || g.Inputs[0].Elem != ops.Float32 {
		return fmt.Errorf("the graph has %d inputs and %d outputs, want one of %s and the %d states that kernels keep",
			len(g.Inputs), len(g.Outputs), ops.Float32, kept)
	}
	return nil
}
