package evo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// whole is the anatomy of a network with all its layers. Each value of each parameter is a gene.
type whole struct {
	task  Task
	file  []byte // the network as it starts
	genes genome
	// scaling, if not nil, replaces that of the first layer.
	scaling *samples.Scaling
}

func newWhole(task Task, net *layers.Network) (*whole, error) {
	if err := CheckFit(net, task); err != nil {
		return nil, err
	}
	file, err := net.MarshalBinary()
	if err != nil {
		return nil, err
	}
	g, signs := genome{possible: max(net.Circuit().Size().Possible, 1)}, map[*layers.Param][]int8{}
	for _, s := range net.Synapses() {
		signs[s.Weights()] = s.KeptSigns()
	}
	for _, s := range budgeted(net) {
		g.wirings, g.edges = append(g.wirings, s.Wiring()), g.edges+s.Wiring().Len()
	}
	for _, p := range paramsOf(net) {
		if signs[p] != nil {
			g.signs = slices.Concat(g.signs, make([]int8, len(g.start)-len(g.signs)), signs[p])
		}
		for i := 0; !p.Trains() && i < len(p.Values()); i++ {
			g.frozen = append(g.frozen, len(g.start)+i)
		}
		g.start = append(g.start, p.Values()...)
	}
	g.genes = len(g.start)
	return &whole{task: task, file: file, genes: g}, nil
}

// budgeted returns the synapses whose edges count, and can be severed.
func budgeted(net *layers.Network) []*layers.Synapses {
	return lists.Filter(net.Synapses(), func(s *layers.Synapses) bool { return !s.Auxiliary() })
}

// paramsOf returns a network's parameters in the order of the genes.
func paramsOf(net *layers.Network) []*layers.Param {
	edges := lists.Map(budgeted(net), (*layers.Synapses).Weights)
	return append(edges, lists.Filter(net.Params(), func(p *layers.Param) bool { return !slices.Contains(edges, p) })...)
}

func (w *whole) genome() *genome { return &w.genes }

func (w *whole) fingerprint() string { return fmt.Sprintf("a network of %d edges", w.genes.edges) }

// checkStart returns an error unless a model file has the network that the agents start from. Both are written anew,
// since the bytes of a file also depend on the format's version and on the processor.
func (w *whole) checkStart(file []byte) error {
	saved, savedErr := rewritten(file)
	own, ownErr := rewritten(w.file)
	if err := cmp.Or(savedErr, ownErr); err != nil {
		return fmt.Errorf("the network that the run started from: %w", err)
	}
	if !bytes.Equal(saved, own) {
		return errors.New("the body is another network of that size, want the one that the run started from")
	}
	return nil
}

func rewritten(file []byte) ([]byte, error) {
	net, err := layers.Unmarshal(file)
	if err != nil {
		return nil, err
	}
	return net.MarshalBinary()
}

func (w *whole) founder(*rand.Rand) Agent {
	return Agent{Weights: slices.Clone(w.genes.start), Severed: make([]bool, w.genes.genes)}
}

// express gives an agent's values to the parameters of a copy of the network, and counts the edges that it has.
func (w *whole) express(params []*layers.Param, a *Agent) (present int) {
	gene := 0
	for _, p := range params {
		values := p.Values()
		copy(values, a.Weights[gene:])
		for i := 0; i < len(values) && gene+i < w.genes.edges; i++ {
			if a.lacks(gene + i) {
				values[i] = 0
			} else {
				present++
			}
		}
		gene += len(values)
	}
	for _, p := range params {
		p.EnforceSigns() // which applies shared gains too
	}
	return present
}

func (w *whole) network(a *Agent) (*layers.Network, error) {
	net, err := layers.Unmarshal(w.file)
	if err != nil {
		return nil, err
	}
	w.express(paramsOf(net), a)
	net.Info.Stepwise = net.Circuit().IsRecurrent()
	net.Info.Lookback = 0 // its state lasts
	var edits []graph.Edit
	gene := 0
	for _, s := range budgeted(net) {
		edit := graph.Edit{Layer: s.Name()}
		for i, e := range s.Wiring().All() {
			if a.lacks(gene + i) {
				edit.Remove = append(edit.Remove, e)
			}
		}
		edits, gene = append(edits, edit), gene+s.Wiring().Len()
	}
	if err := net.Rewire(edits, true); err != nil || w.scaling == nil {
		return net, err
	}
	return rescaled(net, *w.scaling)
}

func (w *whole) newBrain() (brain, error) {
	net, err := layers.Unmarshal(w.file)
	if err != nil {
		return nil, err
	}
	if b, ok := w.newNetworkBrain(net); ok {
		return b, nil
	}
	return w.newSerialBrain(), nil
}
