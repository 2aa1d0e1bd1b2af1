package models

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
)

// Bare returns a graph as leaky cells and nothing else, for a layers.Simulation: each neuron takes an input and is read.
// The weights are the graph's with its signs, scaled to a spectral radius. The gap junctions then have a mean conductance
// of a tenth of the leak's. For a radius of 0, both stay as they are.
func Bare(g *graph.Graph, activation layers.Activation, timeConstant, radius float64) (*layers.Network, error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	d := layers.Dynamics{Cell: layers.Leaky, Series: true, EveryStep: true, TimeConstant: timeConstant, Gaps: g.Gaps}
	if radius != 0 {
		d.Gaps = Recurrence{GraphWeights: true}.conductances(g.Gaps)
	}
	l, err := layers.NewRecurrent(layers.Config{
		Name: "recurrent", Wiring: g.Wiring, Activation: activation, NoBias: true,
		Neurons: layers.Neurons{Names: g.Names, Groups: g.Groups, Labels: g.Labels},
	}, d)
	if err != nil {
		return nil, err
	}
	if setSigned(l.Weights().Values(), g, 1); radius != 0 && g.Wiring.Len() > 0 {
		if err := l.ScaleToRadius(radius); err != nil {
			return nil, err
		}
	}
	return layers.NewNetwork(layers.SquaredError, l)
}
