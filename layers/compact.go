package layers

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A shrinker is a layer that can do with fewer values.
type shrinker interface {
	// need marks further inputs and outputs that must stay if the marked ones do.
	need(in, out []bool)
	// shrunk returns the layer for the inputs and outputs that stay.
	shrunk(in, out []int) (Layer, error)
}

// Compact returns a copy of the network without the neurons that no longer
// matter. Its inputs, outputs and, up to rounding, predictions are the same.
//
// A neuron goes if it has no path to an output. A feed-forward neuron that no input reaches goes too, and
// its constant output into the next layer's bias. Leaky cells and layers from another package keep their size.
func (n *Network) Compact() (*Network, error) {
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	work, err := Unmarshal(content)
	if err != nil {
		return nil, err
	}
	if err := work.foldConstants(); err != nil {
		return nil, err
	}
	kept, smaller := work.needed(), map[string]Layer{}
	for i, st := range work.steps {
		if s, ok := as[shrinker](st.Layer); ok {
			if smaller[st.Name()], err = s.shrunk(lists.Marked(kept[st.from[0]]), lists.Marked(kept[i+1])); err != nil {
				return nil, err
			}
		}
	}
	body, err := replaced(work.body, smaller)
	if err != nil {
		return nil, err
	}
	compact, err := NewNetwork(n.loss, body.(*Group).parts...)
	if err != nil {
		return nil, err
	}
	for i, p := range compact.Params() {
		p.Frozen = work.body.params[i].Frozen
	}
	compact.Info, compact.Threads = work.Info, n.Threads
	return compact, nil
}

// foldConstants moves what no input reaches into the bias of the sparse layers that read it.
func (n *Network) foldConstants() error {
	c, p, s := n.Circuit(), newPipeline(n.body, 1, 1, true), &scope{threads: 1, samples: 1, extents: []samples.Extent{{Steps: 1}}}
	p.load(s)
	p.forward(s, make([]lanes, n.Outputs()), make([]lanes, n.Inputs()))
	reached := c.Reached()
	var edits []graph.Edit
	for _, st := range p.stages {
		if slices.ContainsFunc(synapsesOf(st.params), func(s *Synapses) bool { return c.Layers[slices.Index(n.synapses, s)].Steps > 0 }) {
			break // a circuit does not show all that enters a recurrent layer over time
		}
		l, ok := st.Layer.(*Sparse)
		if !ok || l.bias == nil {
			continue
		}
		edit, sources := graph.Edit{Layer: l.name}, c.Layers[slices.Index(n.synapses, l.Synapses)].Sources
		for k, e := range l.wiring.All() {
			if !reached[sources[e.Source]] {
				l.bias.values[e.Target] += l.weights.values[k] * p.values[st.from[0]][e.Source][0]
				edit.Remove = append(edit.Remove, e)
			}
		}
		edits = append(edits, edit)
	}
	return cmp.Or(s.err, n.Rewire(edits, true))
}

// needed marks what must stay of the input and of each step's result. A mark can call
// for others both before and after it, so it goes round until none is added.
func (n *Network) needed() [][]bool {
	kept := [][]bool{make([]bool, n.Inputs())}
	for _, st := range n.steps {
		kept = append(kept, make([]bool, st.Outputs()))
	}
	keepAll(kept[0], kept[len(kept)-1])
	for before := []bool(nil); !slices.Equal(before, slices.Concat(kept...)); {
		before = slices.Concat(kept...)
		for i, st := range slices.Backward(n.steps) {
			in, out := kept[st.from[0]], kept[i+1]
			keepOne(out)
			if s, ok := as[shrinker](st.Layer); ok {
				s.need(in, out)
			} else if st.branches == nil {
				keepAll(in, out)
			}
			for branch := 0; st.branches != nil && branch < len(st.from); branch++ {
				tie(kept[st.from[branch]], partOf(st.branches, branch, out))
			}
		}
	}
	return kept
}

func keepAll(lists ...[]bool) {
	for _, marks := range lists {
		for i := range marks {
			marks[i] = true
		}
	}
}

// keepOne keeps a layer from having no neurons.
func keepOne(marks []bool) { marks[0] = marks[0] || !slices.Contains(marks, true) }

// tie marks in both lists what is marked in either.
func tie(a, b []bool) {
	for i := range a {
		a[i] = a[i] || b[i]
		b[i] = a[i]
	}
}

// placesIn returns where some neurons stand in an ascending list, and leaves out those that it lacks.
func placesIn(list, neurons []int) (places []int) {
	for _, n := range neurons {
		if place, found := slices.BinarySearch(list, n); found {
			places = append(places, place)
		}
	}
	return places
}

// replaced returns a layer with others in the place of those of their names.
func replaced(l Layer, others map[string]Layer) (_ Layer, err error) {
	g, ok := l.(*Group)
	if !ok {
		return cmp.Or(others[l.Name()], l), nil
	}
	parts := g.Layers()
	for i := range parts {
		if parts[i], err = replaced(parts[i], others); err != nil {
			return nil, err
		}
	}
	return newGroup(g.how, g.Name(), parts)
}
