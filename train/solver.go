package train

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/tensors"
)

// A solver is an optimizer's state outside Fit.
type solver struct {
	// states is keyed by a tensor's memory, so the order of nodes may change, and
	// a rewired layer starts afresh.
	states map[*float32]*solverState
}

type solverState struct {
	steps   int
	moments [][]float32
}

// step updates all nodes or, on an error, none. Like Gorgonia's own solvers it
// then zeroes the gradients, which BindDualValues would otherwise add up.
func (s *solver) step(o Optimizer, model []gorgonia.ValueGrad) error {
	r, err := o.rule()
	if err != nil {
		return err
	}
	values, grads := make([][]float32, len(model)), make([][]float32, len(model))
	for i, node := range model {
		if values[i], grads[i], err = valuesAndGradient(node); err != nil {
			return fmt.Errorf("%s: node %d, %v: %w", r.name, i, node, err)
		}
	}
	for i, w := range values {
		state := s.state(w, len(r.moments))
		state.steps++
		r.update.Scale, r.update.Step = 1, state.steps
		r.stepper(r.update).Apply(w, grads[i], state.moments, 0, len(w))
	}
	for _, g := range grads { // only now, since nodes may share one gradient
		clear(g)
	}
	return nil
}

// Forget zeroes the moments of some elements of a node that Step has seen.
func (s *solver) Forget(node gorgonia.Valuer, elements []int) {
	values, err := tensors.Memory(node.Value())
	if err != nil || s.states[&values[0]] == nil {
		return // Step cannot have seen it
	}
	for _, moment := range s.states[&values[0]].moments {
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

func (s *solver) state(values []float32, moments int) *solverState {
	if s.states == nil {
		s.states = map[*float32]*solverState{}
	}
	state := s.states[&values[0]]
	if state == nil || len(state.moments[0]) != len(values) {
		state = new(solverState)
		for range moments {
			state.moments = append(state.moments, make([]float32, len(values)))
		}
		s.states[&values[0]] = state
	}
	return state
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
