package train

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/tensors"
	"github.com/coppice-ml/coppice/layers"
)

// A solver keeps an optimizer's moments for nodes that are no parameters of a layer.
type solver struct {
	// states is keyed by a tensor's memory, so the order of nodes may change.
	states map[*float32]*solverState
}

type solverState struct {
	steps  int
	holder *layers.Param
}

// step updates all nodes or, on an error, none. Like Gorgonia's own solvers it
// then zeroes the gradients, which BindDualValues would otherwise add up.
func (s *solver) step(o ruled, model []gorgonia.ValueGrad) error {
	r, err := o.rule()
	if err != nil {
		return err
	}
	updates := make([]Update, len(model))
	for i, node := range model {
		if p, ok := node.(paramNode); ok {
			updates[i] = p.Update
		} else if updates[i].Values, updates[i].Grad, err = valuesAndGradient(node); err != nil {
			return fmt.Errorf("%s: node %d, %v: %w", r.name, i, node, err)
		}
	}
	for i, u := range updates {
		if u.holder == nil {
			state := s.state(u.Values, model[i])
			state.steps++
			u.holder, u.Step, u.Name, u.Role = state.holder, state.steps, state.holder.Name(), state.holder.Role()
		}
		if u.inFit {
			r.update.Rate = cmp.Or(r.fitRate, r.update.Rate)
		}
		if r.update.Scale, r.update.Step, u.Rate = 1, u.Step, float32(r.update.Rate); r.custom != nil {
			r.custom(u)
		} else {
			r.stepper(r.update).Apply(u.Values, u.Grad, lists.Map(r.moments, u.holder.Slot), 0, len(u.Values))
		}
	}
	for _, u := range updates { // only now, since nodes may share one gradient
		clear(u.Grad)
	}
	return nil
}

// seen returns the state of a node, or nil if Step has not seen it.
func (s *solver) seen(node gorgonia.Valuer) *solverState {
	values, err := tensors.Memory(node.Value())
	if err != nil {
		return nil
	}
	return s.states[&values[0]]
}

// Forget zeroes the moments of some elements of a node that Step has seen.
func (s *solver) Forget(node gorgonia.Valuer, elements []int) {
	state := s.seen(node)
	if state == nil {
		return
	}
	for _, moment := range lists.Map(state.holder.Slots(), state.holder.Slot) {
		for _, i := range elements {
			moment[i] = 0
		}
	}
}

// Restart forgets a node's moments and its count of steps, as if Step had never seen it.
func (s *solver) Restart(node gorgonia.Valuer) {
	if values, err := tensors.Memory(node.Value()); err == nil {
		delete(s.states, &values[0])
	}
}

// Moments are what an optimizer keeps of one node: its count of steps, and its lists of numbers by name.
type Moments struct {
	Steps int
	Lists map[string][]float32
}

// Moments returns a copy of a node's, which are empty if Step has not seen it.
func (s *solver) Moments(node gorgonia.Valuer) Moments {
	state := s.seen(node)
	if state == nil {
		return Moments{}
	}
	m := Moments{state.steps, map[string][]float32{}}
	for _, name := range state.holder.Slots() {
		m.Lists[name] = slices.Clone(state.holder.Slot(name))
	}
	return m
}

// SetMoments is the reverse of Moments.
func (s *solver) SetMoments(node gorgonia.ValueGrad, m Moments) error {
	values, err := tensors.Memory(node.Value())
	if err != nil {
		return err
	}
	s.Restart(node)
	state := s.state(values, node)
	for name, list := range m.Lists {
		if len(list) != len(values) {
			return fmt.Errorf("the saved moments are for %d values, want the %d of node %v", len(list), len(values), node)
		}
		copy(state.holder.Slot(name), list)
	}
	state.steps = m.Steps
	return nil
}

func (s *solver) state(values []float32, node gorgonia.ValueGrad) *solverState {
	if s.states == nil {
		s.states = map[*float32]*solverState{}
	}
	if state := s.states[&values[0]]; state == nil || len(state.holder.Values()) != len(values) {
		name := ""
		if named, ok := node.(gorgonia.Namer); ok {
			name = named.Name()
		}
		s.states[&values[0]] = &solverState{holder: layers.NewParam(name, layers.Weights, len(values))}
	}
	return s.states[&values[0]]
}

func valuesAndGradient(node gorgonia.ValueGrad) (values, grads []float32, err error) {
	if values, err = tensors.Memory(node.Value()); err != nil {
		return nil, nil, err
	}
	grad, err := node.Grad()
	if err != nil {
		return nil, nil, err
	}
	if t, ok := grad.(tensor.Tensor); ok {
		grads, err = tensors.Elements[float32](t)
	} else {
		grads, err = tensors.Memory(grad)
	}
	if err != nil || len(grads) != len(values) {
		return nil, nil, fmt.Errorf("the gradient has %d float32 values, want %d: run the machine first", len(grads), len(values))
	}
	return values, grads, nil
}
