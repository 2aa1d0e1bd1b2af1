package onnx

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// run returns n numbers from the first on.
func run(first, n int) []int {
	return lists.Map(lists.Indices(n), func(i int) int { return first + i })
}

// scattered returns, for each of n neurons, its place in a list plus a shift, or -1.
func scattered(neurons []int, n, shift int) []int {
	from := slices.Repeat([]int{-1}, n)
	for i, neuron := range neurons {
		from[neuron] = i + shift
	}
	return from
}

func (w *writer) relay(l *layers.Relay, x term) term {
	sources, b := l.Wiring().Sources(), l.Bypass()
	y := w.product(l.Synapses)(w.pick(x, run(0, sources)))
	if len(b.Driven) > 0 {
		y = w.apply("Add", y, w.pick(x, scattered(b.Driven, l.Wiring().Targets(), sources)).name)
	}
	if y = w.activate(y, l.Activation()); b.Carried > 0 {
		y = w.concat(y, w.pick(x, run(l.Inputs()-b.Carried, b.Carried)))
	}
	return y
}

// maxSteps bounds the time steps that are written, one after another.
const maxSteps = 1 << 13

func (w *writer) recurrent(l *layers.Recurrent, x term) (term, error) {
	d, neurons := l.Dynamics(), l.Wiring().Targets()
	if d.Steps > maxSteps {
		return x, fmt.Errorf("layer %q has %d steps, want at most %d in ONNX", l.Name(), d.Steps, maxSteps)
	}
	if d.Cell == layers.Leaky {
		return w.leaky(l, x)
	}
	product, free := w.product(l.Synapses), slices.Repeat([]float32{1}, neurons)
	for _, n := range d.InputNeurons {
		free[n] = 0
	}
	var input, state term
	var outputs []term
	for step := range d.Steps {
		if step == 0 || d.Sequence {
			input = w.pick(x, scattered(d.InputNeurons, neurons, step*len(d.InputNeurons)))
		}
		switch {
		case d.Clamp && step == 0:
			state = product(input)
		case d.Clamp:
			state = product(w.apply("Add", w.apply("Mul", state, w.vector(free)), input.name))
		case step > 0:
			state = w.apply("Add", product(state), input.name)
		case l.Bias() != nil:
			state = w.apply("Add", input, w.vector(l.Bias().Values()))
		default:
			state = input
		}
		if state = w.activate(state, l.Activation()); d.EveryStep || step == d.Steps-1 {
			outputs = append(outputs, w.pick(state, d.OutputNeurons))
		}
	}
	if len(outputs) == 1 {
		return outputs[0], nil
	}
	return w.concat(outputs...), nil
}

// leaky is recurrent for such cells.
func (w *writer) leaky(l *layers.Recurrent, x term) (term, error) {
	s, err := w.newStepper(l)
	if err != nil {
		return x, err
	}
	state, inputs := w.pick(x, slices.Repeat([]int{-1}, s.width())), len(s.InputNeurons)
	var input term
	var outputs []term
	for step := range s.Steps {
		if step == 0 || s.Sequence {
			input = w.pick(x, run(step*inputs, inputs))
		}
		if state = s.step(state, input); s.EveryStep || step == s.Steps-1 {
			outputs = append(outputs, w.pick(state, s.OutputNeurons))
		}
	}
	return w.concat(outputs...), nil
}
