package evo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// DefaultControllerNeurons is the number of a [Controller]'s recurrent neurons.
const DefaultControllerNeurons = 8

// A Controller describes a network that takes one observation at each step: an encoder, fully
// connected recurrent neurons with biases, and a read-out. The edges of all three count, and can be severed.
// Gated cells have edges from the inputs themselves, and so no encoder.
type Controller struct {
	// Neurons is [DefaultControllerNeurons] by default.
	Neurons int
	// Cell is layers.Plain by default, and Activation layers.Tanh.
	Cell       layers.Cell
	Activation layers.Activation
	// Ignore names the inputs of the task that get no edges.
	Ignore []string
	Seed   uint64
}

// Network returns a new controller for a task. If the task bounds its outputs, so does the network.
func (c Controller) Network(task Task) (*layers.Network, error) {
	if c.Cell.IsGated() {
		return c.gatedNetwork(task)
	}
	n := cmp.Or(c.Neurons, DefaultControllerNeurons)
	neurons, err := layers.NewRecurrent(
		layers.Config{Name: "recurrent", Inputs: n, Outputs: n, Activation: c.Activation, Seed: c.Seed},
		layers.Dynamics{Cell: c.Cell, Series: true, EveryStep: true})
	if err != nil {
		return nil, err
	}
	quieten(neurons.Weights())
	net, err := around([]layers.Layer{neurons}, task, layers.Config{Seed: c.Seed})
	if err != nil {
		return nil, err
	}
	return net, ignore(net, task, c.Ignore)
}

func (c Controller) gatedNetwork(task Task) (*layers.Network, error) {
	if err := task.check(); err != nil {
		return nil, err
	}
	newLayer, n := layers.NewLSTM, cmp.Or(c.Neurons, DefaultControllerNeurons)
	if c.Cell == layers.GRU {
		newLayer = layers.NewGRU
	}
	config := layers.Config{Name: "cells", Inputs: len(task.Inputs), Outputs: n, Activation: c.Activation, Seed: c.Seed}
	cells, err := newLayer(config, layers.Timing{Series: true, EveryStep: true})
	if err != nil {
		return nil, err
	}
	_, recurrent := cells.Synapses()
	quieten(recurrent.Weights())
	net, err := between([]layers.Layer{cells}, task, layers.Config{Seed: c.Seed})
	if err != nil {
		return nil, err
	}
	return net, ignore(net, task, c.Ignore)
}

// ignore removes the encoder's edges from some inputs.
func ignore(net *layers.Network, task Task, inputs []string) error {
	for _, name := range inputs {
		if !slices.Contains(task.Inputs, name) {
			return fmt.Errorf("the input to ignore is %q, want %s", name, suggest.OneOf(name, task.Inputs))
		}
	}
	encoder := net.Synapses()[0]
	edges := lists.Filter(encoder.Wiring().Edges(), func(e graph.Edge) bool { return slices.Contains(inputs, task.Inputs[e.Source]) })
	return net.Rewire([]graph.Edit{{Layer: encoder.Name(), Remove: edges}}, false)
}

// CheckFit returns an error unless a network can run step by step, with a task's numbers of inputs and outputs.
func CheckFit(net *layers.Network, task Task) error {
	p, err := newPlayer(net)
	if err != nil {
		return err
	}
	outputs, err := p.step(make([]float32, p.inputs()))
	if err == nil && (p.inputs() != len(task.Inputs) || len(outputs) != len(task.Outputs)) {
		return fmt.Errorf("the network has %d inputs and %d outputs, want the %d and %d of task %q",
			p.inputs(), len(outputs), len(task.Inputs), len(task.Outputs), task.Name)
	}
	return err
}

// Transplant returns a copy of a network's recurrent neurons with a new encoder and read-out for a task, and one step for each
// observation. The neurons keep their cells, values, signs and shared parameters, and any sparse layers before the old read-out.
func Transplant(net *layers.Network, task Task, seed uint64) (*layers.Network, error) {
	core, err := coreOf(net)
	if err != nil {
		return nil, err
	}
	return around(core, task, layers.Config{Seed: seed, Auxiliary: true})
}

// Connect is [Transplant] without an encoder: each input neuron takes one value of the observation.
func Connect(net *layers.Network, task Task, seed uint64) (*layers.Network, error) {
	core, err := coreOf(net)
	if err = cmp.Or(err, task.check()); err != nil {
		return nil, err
	}
	return between(core, task, layers.Config{Seed: seed, Auxiliary: true})
}

// coreOf returns copies of the layers that a transplant keeps.
func coreOf(net *layers.Network) ([]layers.Layer, error) {
	file, err := net.MarshalBinary()
	if err != nil {
		return nil, err
	}
	if net, err = layers.Unmarshal(file); err != nil {
		return nil, err
	}
	recurrent, place := recurrentOf(net)
	if place < 0 {
		return nil, errors.New("the network has no recurrent layer of plain or leaky neurons, " +
			"want one to give a new encoder and read-out")
	}
	neurons, err := inSeries(recurrent)
	if err != nil {
		return nil, err
	}
	core, synapses := []layers.Layer{neurons}, net.Synapses()
	beforeReadOut := synapses[:len(synapses)-1]
	for _, l := range net.Layers()[place+1:] {
		countsEdges := func(s *layers.Synapses) bool { return s.Name() == l.Name() && !s.Auxiliary() }
		if slices.ContainsFunc(beforeReadOut, countsEdges) {
			core = append(core, l)
		}
	}
	return core, nil
}

// inSeries returns a copy of a layer that takes one step for each input, and is read at each.
func inSeries(l *layers.Recurrent) (*layers.Recurrent, error) {
	d := l.Dynamics()
	series := layers.Dynamics{
		Cell: d.Cell, InputNeurons: d.InputNeurons, OutputNeurons: d.OutputNeurons, Gaps: l.Graph().Gaps, Shared: d.Shared,
		Series: true, EveryStep: true,
	}
	if d.Series {
		series.Steps = d.Steps
	}
	other, err := layers.NewRecurrent(
		layers.Config{Name: l.Name(), Wiring: l.Wiring(), Activation: l.Activation(), NoBias: l.Bias() == nil, Neurons: l.Neurons()}, series)
	if err != nil {
		return nil, err
	}
	for i, p := range other.Params() {
		// Shared gains are built into the weights, so the copy's start anew.
		if old := l.Params()[i]; !strings.HasSuffix(p.Name(), "log_gain") {
			copy(p.Values(), old.Values())
		}
		p.Frozen = l.Params()[i].Frozen
	}
	return other, nil
}

// around puts some layers between a scaling and an encoder, and a read-out. The two take their seed and their kind from a config.
func around(core []layers.Layer, task Task, c layers.Config) (*layers.Network, error) {
	if err := task.check(); err != nil {
		return nil, err
	}
	in := c
	in.Name, in.Inputs, in.Outputs, in.NoBias = "encoder", len(task.Inputs), core[0].Inputs(), true
	encoder, err := layers.NewSparse(in)
	if err != nil {
		return nil, err
	}
	return between(append([]layers.Layer{encoder}, core...), task, c)
}

// between is around without the encoder.
func between(core []layers.Layer, task Task, out layers.Config) (*layers.Network, error) {
	out.Name, out.Inputs, out.Outputs = "output", core[len(core)-1].Outputs(), len(task.Outputs)
	if task.Low != nil {
		out.Activation = layers.Tanh
	}
	scale, scaleErr := layers.NewScale(scaleName, unscaled(len(task.Inputs)), false)
	readOut, readOutErr := layers.NewSparse(out)
	chain, err := slices.Concat([]layers.Layer{scale}, core, []layers.Layer{readOut}), error(nil)
	if task.Low != nil {
		var bounds *layers.Scale
		bounds, err = layers.NewScale(boundsName, task.bounds(), true)
		chain = append(chain, bounds)
	}
	if err := cmp.Or(scaleErr, readOutErr, err); err != nil {
		return nil, err
	}
	quieten(readOut.Weights())
	net, err := layers.NewNetwork(layers.SquaredError, chain...)
	if err == nil {
		net.Info = layers.Info{Model: "controller", Data: task.Name}
	}
	return net, err
}

// quieten makes starting weights small beside the first mutations, so that the agents of a generation act in many ways.
func quieten(weights *layers.Param) {
	const factor = 0.1
	for i := range weights.Values() {
		weights.Values()[i] *= factor
	}
}
