package layers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/seed"
)

// WithHead returns a copy of a classifier for the classes of some other data, with [CrossEntropy] as its loss.
// Only its last layer is new. A class that the network knows by name keeps its weights. Any other starts at
// random, with an edge from each neuron that some old class reads.
func (n *Network) WithHead(data samples.Data, randomSeed uint64) (*Network, error) {
	switch {
	case n.IsQuantized():
		return nil, ErrQuantized
	case data.Train == nil || data.Train.Classes() == nil:
		return nil, errors.New("the data has no classes, want some for a new head")
	case n.loss.Head() == Identity:
		return nil, errors.New("the network predicts amounts, want a classifier for a new head; an imported tagger first needs SetTokens")
	case n.Info.Text:
		return nil, errors.New("the network continues a text, so its inputs go by its classes too: want the same ones")
	}
	classes := data.Train.Classes()
	known := n.placesOfClasses(classes)
	net, err := n.withRows(lists.Map(known, func(place int) int { return max(place, 0) }))
	if err == nil {
		err = net.startAnew(known, n.head().wiring, randomSeed)
	}
	if err != nil {
		return nil, fmt.Errorf("making a head for %d classes: %w", len(classes), err)
	}
	net.Info, net.Threads = n.Info, n.Threads
	net.Info.Classes = classes
	if schema := n.Info.Schema; schema != nil {
		net.Info.Schema = new(*schema)
		net.Info.Schema.Targets = []samples.Column{{Name: schema.Targets[0].Name, Categories: classes}}
		if data.Schema != nil {
			net.Info.Schema.Targets = data.Schema.Targets
		}
	}
	return net, nil
}

func (n *Network) head() *Synapses { return n.synapses[len(n.synapses)-1] }

// placesOfClasses returns the output of each, or -1.
func (n *Network) placesOfClasses(classes []string) []int {
	return lists.Map(classes, func(name string) int {
		if n.IsBinary() {
			return -1
		}
		return notation.FindName(n.Info.Classes, name)
	})
}

// withRows returns a copy whose classes are each a copy of one of this network's.
func (n *Network) withRows(from []int) (*Network, error) {
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	work, err := Unmarshal(content)
	if err != nil {
		return nil, err
	}
	leaves := leavesOf(work.body)
	var head Layer
	switch last := leaves[len(leaves)-1].(type) {
	case *Sparse:
		head, err = last.withRows(from)
	case *Imported:
		head, err = last.withRows(from)
	default:
		err = fmt.Errorf("the last layer is %q, want a sparse layer or an imported graph", last.Name())
	}
	if err != nil {
		return nil, err
	}
	parts, err := replaced(work.body.parts, map[string]Layer{head.Name(): head})
	if err != nil {
		return nil, err
	}
	net, err := NewNetwork(CrossEntropy, parts...)
	if err != nil {
		return nil, err
	}
	if want := len(from) * max(n.Info.Tokens, 1); net.Outputs() != want || net.head().wiring.Targets() != len(from) {
		return nil, fmt.Errorf("the network would have %d outputs, want %d, all from its last layer", net.Outputs(), want)
	}
	for i, p := range net.Params() {
		p.Frozen = n.body.params[i].Frozen
	}
	for _, p := range net.head().Params() {
		p.Frozen = false
	}
	return net, nil
}

func (l *Imported) withRows(from []int) (Layer, error) {
	m, values, err := l.model.WithClasses(l.values, from)
	if err != nil {
		return nil, err
	}
	return NewImported(l.Name(), m, values)
}

func (l *Sparse) withRows(from []int) (_ Layer, err error) {
	oldStart, oldSources := l.wiring.Rows()
	start, sources, weights := []int32{0}, []int32{}, []float32{}
	for _, row := range from {
		first, end := oldStart[row], oldStart[row+1]
		sources, weights = append(sources, oldSources[first:end]...), append(weights, l.weights.values[first:end]...)
		start = append(start, int32(len(sources)))
	}
	c := l.config()
	c.Inputs, c.Outputs, c.Neurons = 0, 0, Neurons{Signs: c.Neurons.Signs}
	if c.Wiring, err = graph.FromRows(l.Inputs(), start, sources); err != nil {
		return nil, err
	}
	s, err := newSynapses(c, Linear)
	if err != nil {
		return nil, err
	}
	copy(s.weights.values, weights)
	copy(s.biasValues(), lists.Pick(l.biasValues(), from))
	return &Sparse{s}, nil
}

// startAnew gives each class whose place is negative new edges, from the sources that an earlier head has.
func (n *Network) startAnew(places []int, earlier *graph.Wiring, randomSeed uint64) error {
	head := n.head()
	_, read := earlier.Rows()
	sources := slices.Compact(slices.Sorted(slices.Values(read)))
	random, bound := seed.Stream(randomSeed, "head"), 1/math.Sqrt(float64(len(sources)))
	edit := graph.Edit{Layer: head.name}
	edit.Remove = lists.Filter(head.wiring.Edges(), func(e graph.Edge) bool { return places[e.Target] < 0 })
	for class, place := range places {
		if place >= 0 {
			continue
		}
		if head.bias != nil {
			head.bias.values[class] = 0
		}
		for _, source := range sources {
			edit.Add = append(edit.Add, graph.Edge{Source: int(source), Target: class})
			edit.Weights = append(edit.Weights, float32(bound*(2*random.Float64()-1)))
		}
	}
	return n.Rewire([]graph.Edit{edit}, true)
}
