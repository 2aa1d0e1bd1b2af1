package layers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A Simulation runs a recurrent network step by step, in a loop of your own, and lets you stimulate, silence and record
// its neurons by name. The network must not change meanwhile. A simulation is for one goroutine.
type Simulation struct {
	net   *Network
	cells *graph.Graph
	// node is the recurrent one of the network's graph, and op is its operation, with all lists filled in.
	node *ops.Node
	op   ops.Recur
	// front and back run the nodes before and after it. step runs it for one step or frame, with an input for each neuron.
	front, step, back *plan.Plan

	x, fed, drive, read, state, next []float32
	// later has the states of the nodes after it, such as a filter's, and laterNext their next values.
	later, laterNext [][]float32

	stimulus []float32
	silent   []bool
	steps    int
}

// NewSimulation returns the simulation of a chain of layers of which one is recurrent, at rest.
func NewSimulation(net *Network) (*Simulation, error) {
	g, err := net.Graph()
	if err != nil {
		return nil, err
	}
	node, back, err := recurrentPart(g)
	if err != nil {
		return nil, err
	}
	n, gates := node.In[ops.RecurWeights].Dims[1].Length, node.Op.(ops.Recur).Cell.Gates()
	s := &Simulation{
		net: net, cells: cellsOf(node), node: node, op: node.Op.(ops.Recur).Filled(n),
		x: make([]float32, net.Inputs()), fed: make([]float32, node.In[0].Width()), drive: make([]float32, gates*n),
		stimulus: make([]float32, n), silent: make([]bool, n),
	}
	s.read = make([]float32, len(s.op.Outputs))
	s.state, s.next = make([]float32, s.stepOp().StateWidth(n)), make([]float32, s.stepOp().StateWidth(n))
	front := g.For(node.In[0])
	front.Inputs = g.Inputs[:1]
	if s.front, err = plan.New(front, plan.Options{}); err != nil {
		return nil, err
	}
	for _, state := range back.Inputs[1:] {
		s.later, s.laterNext = append(s.later, make([]float32, state.Width())), append(s.laterNext, make([]float32, state.Width()))
	}
	if len(back.Nodes) > 0 {
		if s.back, err = plan.New(back, plan.Options{}); err != nil {
			return nil, err
		}
	}
	return s, s.planStep()
}

// recurrentPart returns the one recurrent node that all of a graph goes through, and the graph after it.
func recurrentPart(g *ops.Graph) (node *ops.Node, back *ops.Graph, err error) {
	nodes := g.Recurrent()
	isChain := len(nodes) == 1 && paramOf(nodes[0].In[ops.RecurWeights]) != nil
	if isChain {
		back, isChain = g.After(nodes[0].Out[0])
	}
	isChain = isChain && len(g.Inputs) == len(nodes[0].Out)+len(back.Inputs)-1
	switch {
	case !isChain && len(nodes) < 2 && len(g.Inputs) > 1+len(nodes):
		return nil, nil, errors.New("the network has a state outside a recurrent layer, want one only in that layer or after it")
	case !isChain:
		return nil, nil, errors.New("the network is no chain with one recurrent layer, want such a one to run in time")
	case nodes[0].Op.(ops.Recur).Reverse:
		return nil, nil, fmt.Errorf("layer %q runs in reverse, want one that goes forward in time", nodes[0].Name)
	case nodes[0].Op.(ops.Recur).OutputPerStep && len(back.Nodes) > 0:
		return nil, nil, fmt.Errorf("layer %q reads all steps at once, want one that reads a step at a time", back.Nodes[0].Name)
	}
	return nodes[0], back, nil
}

// cellsOf returns the neurons and edges of a recurrent node.
func cellsOf(n *ops.Node) *graph.Graph {
	if n.Op.(ops.Recur).Cell.IsGated() {
		return acrossGates(n.In[ops.RecurWeights].Tensor())
	}
	l := Recurrent{Synapses: paramOf(n.In[ops.RecurWeights]).synapses}
	if gaps := paramOf(n.In[ops.RecurGaps]); gaps != nil {
		l.gaps = gaps.synapses
	}
	return l.Graph()
}

// acrossGates returns the edges between gated cells. A weight is the sum of the magnitudes in all gates.
func acrossGates(weights ops.Tensor) *graph.Graph {
	var b graph.Builder
	cells := weights.Shape[1]
	weights.EachWeight(func(row, source int, weight float32) { b.Add(source, row%cells, math.Abs(float64(weight))) })
	g, _ := b.Graph(cells) // whose neurons they are
	return g
}

// stepOp returns the operation of one step or frame, with an input for each neuron.
func (s *Simulation) stepOp() ops.Recur {
	op := s.op.OneStep(s.node.In[0].Type)
	op.Inputs, op.Clamp, op.EveryFrame = nil, false, false
	return op
}

// planStep makes the plan of one step, for the neurons that are silent now.
func (s *Simulation) planStep() error {
	op := s.stepOp()
	op.Silent = lists.Marked(s.silent)
	b, in := &ops.Builder{Name: s.node.Name}, slices.Clone(s.node.In)
	in[0], in[ops.RecurState] = b.Graph.Input(ops.Samples(len(s.drive))), b.State(len(s.state))
	b.Graph.Outputs = b.AddAll(op, in...)
	if b.Err() != nil {
		return b.Err()
	}
	var err error
	s.step, err = plan.New(&b.Graph, plan.Options{})
	return err
}

// Graph returns the recurrent neurons and their edges.
func (s *Simulation) Graph() *graph.Graph { return s.cells }

// Inputs returns the number of values that [Simulation.Step] takes.
func (s *Simulation) Inputs() int { return s.net.Inputs() / (len(s.fed) / len(s.op.Inputs)) }

// Reset puts the neurons at rest. What is stimulated or silenced stays so.
func (s *Simulation) Reset() {
	clear(s.state)
	for _, state := range s.later {
		clear(state)
	}
	s.steps = 0
}

// Stimulate adds an amount to the input of some neurons at each step, until [Simulation.Release]. A gated cell takes it
// into its candidate. The terms are those of [graph.Graph.Select].
func (s *Simulation) Stimulate(amount float32, terms ...string) error {
	neurons, err := s.cells.Select(terms...)
	for _, n := range neurons {
		s.stimulus[n] += amount
	}
	return err
}

// Silence holds some neurons at zero and cuts their gap junctions, until [Simulation.Release].
func (s *Simulation) Silence(terms ...string) error {
	neurons, err := s.cells.Select(terms...)
	for _, n := range neurons {
		s.silent[n], s.step = true, nil
	}
	return err
}

// Release ends all stimulation and silencing.
func (s *Simulation) Release() {
	clear(s.stimulus)
	if slices.Contains(s.silent, true) {
		clear(s.silent)
		s.step = nil
	}
}

// Rates returns the present outputs of some neurons, or without terms of all.
func (s *Simulation) Rates(terms ...string) ([]float32, error) {
	rates := slices.Clone(s.state[:s.cells.Len()])
	if len(terms) == 0 {
		return rates, nil
	}
	neurons, err := s.cells.Select(terms...)
	return lists.Pick(rates, neurons), err
}

// Step advances by one step, or by one frame of a sequence, and returns what [Network.Predict] would if the
// input ended here. The input is in the data's own units. With nil, the input neurons get none.
// The state lasts until [Simulation.Reset], so beyond an [Info.Lookback] the outputs are no predictions.
func (s *Simulation) Step(input []float32) ([]float32, error) {
	fed, err := s.encode(input)
	if err == nil {
		err = s.advance(fed)
	}
	if err != nil {
		return nil, err
	}
	outputs := slices.Clone(s.read)
	if s.back != nil {
		outputs = make([]float32, s.net.Outputs())
		if err := s.back.Run(append([][]float32{outputs}, s.laterNext...), append([][]float32{s.read}, s.later...)); err != nil {
			return nil, err
		}
		s.later, s.laterNext = s.laterNext, s.later
	}
	if s.net.signature().Finish(outputs) != nil || check.NonFinite(s.state) >= 0 {
		return nil, fmt.Errorf("the network overflows at step %d", s.steps)
	}
	return outputs, nil
}

// driveOfNothing returns what the input neurons get without an input. Gated cells have their bias in it.
func (s *Simulation) driveOfNothing() []float32 {
	drive, from := make([]float32, len(s.op.Inputs)), s.node.In[0].From
	if from == nil || !s.op.Cell.IsGated() {
		return drive
	}
	if _, isLinear := from.Op.(ops.Linear); isLinear {
		copy(drive, from.In[ops.Bias].Tensor().Floats)
	}
	return drive
}

// encode returns what the input neurons get. A sample that holds several steps has this one in its place.
func (s *Simulation) encode(input []float32) ([]float32, error) {
	neurons := len(s.op.Inputs)
	if input == nil {
		return s.driveOfNothing(), nil
	}
	if len(input) != s.Inputs() || check.NonFinite(input) >= 0 {
		return nil, fmt.Errorf("the input has %d values, want %d finite ones", len(input), s.Inputs())
	}
	for i := range s.x {
		s.x[i] = input[i%len(input)]
	}
	s.net.signature().Center(s.x, 1)
	err := s.front.Run([][]float32{s.fed}, [][]float32{s.x})
	return s.fed[min(s.steps*neurons, len(s.fed)-neurons):][:neurons], err
}

func (s *Simulation) advance(fed []float32) error {
	if s.step == nil {
		if err := s.planStep(); err != nil {
			return err
		}
	}
	clear(s.drive)
	copy(s.drive[len(s.drive)-len(s.stimulus):], s.stimulus) // of gated cells, the last gate is the candidate
	for i, n := range s.op.Inputs {
		if s.op.Clamp {
			s.state[n] = fed[i] + s.stimulus[n]
		} else {
			s.drive[n] += fed[i]
		}
	}
	err := s.step.Run([][]float32{s.read, s.next}, [][]float32{s.drive, s.state})
	s.state, s.next = s.next, s.state
	s.steps++
	return err
}
