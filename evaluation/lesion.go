package evaluation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Lesion is a network's score without some of its neurons.
type Lesion struct {
	// Name is that of the neuron or its group. It is empty for those that have no label.
	Name    string `json:"name"`
	Neurons int    `json:"neurons"`
	layers.Score
}

// LesionOptions say which lesions to try.
type LesionOptions struct {
	// By is "neuron", "group", or a heading of the neurons' labels. By default it is "group" if the
	// neurons have groups and Only is nil, and otherwise "neuron".
	By string
	// Only limits the lesions to some neurons, as terms of [graph.Graph.Select]. By default they cover all
	// that have names, or in a network without any, all hidden ones.
	Only []string
	// Progress, if not nil, hears how many are done.
	Progress func(done, total int)
}

// Lesions silences neurons, each or group by group, by taking away all their edges, gap junctions included. It returns
// the intact network's score on a set and that after each lesion, the highest loss first. The network does not change.
func Lesions(ctx context.Context, net *layers.Network, set *datasets.Set, o LesionOptions) (intact layers.Score, lesions []Lesion, err error) {
	c := net.Circuit()
	groups, err := o.groups(c)
	if err != nil {
		return intact, nil, err
	}
	content, err := net.MarshalBinary()
	if err != nil {
		return intact, nil, err
	}
	patient, err := layers.Unmarshal(content)
	if err != nil {
		return intact, nil, err
	}
	patient.Threads = net.Threads
	if intact, err = patient.Evaluate(ctx, set); err != nil {
		return intact, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		silence(patient, c, groups[name])
		score, err := patient.Evaluate(ctx, set)
		if err != nil {
			return intact, nil, err
		}
		if lesions = append(lesions, Lesion{name, len(groups[name]), score}); o.Progress != nil {
			o.Progress(len(lesions), len(groups))
		}
	}
	slices.SortStableFunc(lesions, func(a, b Lesion) int { return cmp.Compare(b.Loss, a.Loss) })
	return intact, lesions, nil
}

// silence gives a network the weights of a circuit, but zero for the edges of some neurons.
func silence(net *layers.Network, c *graph.Circuit, neurons []int) {
	silent := make([]bool, c.Neurons)
	for _, n := range neurons {
		silent[n] = true
	}
	for i, s := range net.Synapses() {
		l, weights := c.Layers[i], s.Weights().Values()
		copy(weights, l.Weights)
		for k, e := range l.Wiring.All() {
			if silent[l.Sources[l.SourceOf(e)]] || silent[l.Targets[e.Target]] {
				weights[k] = 0
			}
		}
	}
}

func (o LesionOptions) groups(c *graph.Circuit) (map[string][]int, error) {
	cells, by := c.Cells(), "neuron"
	if o.Only == nil && slices.ContainsFunc(c.Layers, func(l *graph.Layer) bool { return l.Groups != nil }) {
		by = "group"
	}
	labels, err := cells.Column(cmp.Or(o.By, by))
	if err != nil {
		return nil, err
	}
	candidates := lists.Filter(c.Layers, func(l *graph.Layer) bool { return l.Names != nil })
	if candidates == nil {
		candidates = lists.Filter(c.Budgeted(), func(l *graph.Layer) bool { return l.Steps > 0 || l != c.Layers[len(c.Layers)-1] })
	}
	neurons := lists.Flat(candidates, func(l *graph.Layer) []int { return l.Targets })
	if o.Only != nil {
		neurons, err = cells.Select(o.Only...)
	}
	groups := map[string][]int{}
	for _, n := range slices.Compact(slices.Sorted(slices.Values(neurons))) {
		groups[labels[n]] = append(groups[labels[n]], n)
	}
	if err == nil && len(groups) == 0 {
		err = errors.New("the network has no hidden neurons to silence")
	}
	return groups, err
}
