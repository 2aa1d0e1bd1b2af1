package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// The names of the state that a graph of one step takes and gives.
const stateName, nextStateName = "state", "next_state"

// checkSteps refuses a graph that gives something else one frame at a time than for whole sequences.
func checkSteps(g *ops.Graph) error {
	if len(g.Inputs) == 1 {
		return errors.New("the network has no state, want one with a recurrent layer to run in time")
	}
	if len(g.Inputs) != len(g.Outputs) {
		return fmt.Errorf("the network has %d states and %d next values, want one for each",
			len(g.Inputs)-1, len(g.Outputs)-1)
	}
	isSequence := func(v *ops.Value) bool { return v != nil && v.HasTime() }
	isState := func(v *ops.Value) bool { return slices.Contains(g.Inputs[1:], v) }
	isSummary := func(v *ops.Value) bool { return v.IsComputed() && !v.HasTime() && !isState(v) }
	for _, n := range g.Nodes {
		forgets := slices.ContainsFunc(n.Out, isSummary) && !slices.ContainsFunc(n.In, isState)
		if slices.ContainsFunc(n.In, isSequence) && (forgets || slices.ContainsFunc(n.In, isSummary)) {
			return fmt.Errorf("layer %q has the operation %s, which needs whole sequences: "+
				"want one that takes a frame at a time, and keeps the rest in a state", n.Name, ops.NameOf(n.Op))
		}
	}
	return nil
}

// stateWidths returns the number of values that a file keeps of each state.
func stateWidths(g *ops.Graph) (widths []int) {
	reads := g.Reads()
	for i, state := range g.Inputs[1:] {
		next, width := g.Outputs[i+1], state.Width()
		if n := next.From; n != nil && reads[state] == 1 && reads[next] == 1 {
			_, recurs := n.Op.(ops.Recur)
			if recurs && n.In[ops.RecurState] == state && n.Out[1] == next && state.IsFlat() {
				parts := shortState(n)
				width = total(parts[:])
			}
		}
		widths = append(widths, width)
	}
	return widths
}

func total(widths []int) int { return lists.Sum(widths, func(width int) int { return width }) }

// oneStep writes a graph from [ops.Graph.OneStep], and returns the output and the next state, which has all states
// side by side.
//
// With a lookback, a run from rest starts at each input, and answers when it has had that many. The state then holds
// the runs that are under way, the oldest first, and they take a step as one larger batch. In a state of zeros they
// all start at once, so the first answers come from the inputs so far.
func (e *exporter) oneStep(g *ops.Graph, x term, lookback int) (y, next term, err error) {
	if err := checkSteps(g); err != nil {
		return y, next, err
	}
	widths := stateWidths(g)
	width := total(widths)
	s := &stepper{exporter: e, runs: 1, once: map[*ops.Value]term{g.Inputs[0]: x}, each: map[*ops.Value]term{}}
	state, trails := term{stateName, []int{width}}, lookback > 0 && g.Outputs[0].HasTime()
	if trails {
		if lookback > limit.ExportState/width {
			return y, next, fmt.Errorf("the network looks back %d steps with %d values each, "+
				"want at most %d in all in ONNX", lookback, width, limit.ExportState)
		}
		s.runs = lookback
		state = e.reshape(term{e.node("Pad", []string{stateName, e.indices(0, 0, 0, width)}), []int{s.runs * width}}, width)
	}
	for i, v := range g.Inputs[1:] {
		s.each[v] = e.stretch(state, 1, total(widths[:i]), widths[i])
	}
	if err := s.writeNodes(g); err != nil {
		return y, next, err
	}
	next = e.concat(1, lists.Map(g.Outputs[1:], func(v *ops.Value) term { return e.flat(s.forEachRun(v)) })...)
	if trails {
		all := s.runs * width
		later := e.node("Slice", []string{e.reshape(next, all).name, e.indices(width), e.indices(all), e.indices(1)})
		next = term{later, []int{all - width}}
	}
	return s.forAnswer(g.Outputs[0]), next, nil
}

// A stepper writes one step of some runs that get the same input.
type stepper struct {
	*exporter
	runs int
	// each has the terms with a sample for each run, and once those with one for the run that answers.
	each, once map[*ops.Value]term
}

// writeNodes computes for each run only what lies between a state and its next value.
func (s *stepper) writeNodes(g *ops.Graph) error {
	remembers, isCarried := map[*ops.Value]bool{}, map[*ops.Node]bool{}
	for _, state := range g.Inputs[1:] {
		remembers[state] = true
	}
	for _, n := range g.For(g.Outputs[1:]...).Nodes {
		isCarried[n] = true
	}
	for _, n := range g.Nodes {
		readsState := slices.ContainsFunc(n.In, func(v *ops.Value) bool { return remembers[v] })
		for _, v := range n.Out {
			remembers[v] = readsState
		}
		terms, provide := s.once, s.forAnswer
		if readsState && isCarried[n] {
			terms, provide = s.each, s.forEachRun
		}
		for _, v := range lists.Filter(n.In, (*ops.Value).IsComputed) {
			terms[v] = provide(v)
		}
		if err := s.write(n, terms); err != nil {
			return err
		}
	}
	return nil
}

// forEachRun returns a value with a sample for each run.
func (s *stepper) forEachRun(v *ops.Value) term {
	if x, ok := s.each[v]; ok {
		return x
	}
	if s.runs == 1 {
		return s.once[v]
	}
	x := s.flat(s.once[v])
	repeated := s.node("Tile", []string{x.name, s.indices(1, s.runs)})
	return s.reshape(term{repeated, []int{s.runs * v.Width()}}, v.Width())
}

// forAnswer returns a value of the oldest run.
func (s *stepper) forAnswer(v *ops.Value) term {
	if x, ok := s.once[v]; ok {
		return x
	}
	if s.runs == 1 {
		return s.each[v]
	}
	return s.stretch(s.reshape(s.each[v], s.runs*v.Width()), 1, 0, v.Width())
}
