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
	work, err := n.folded()
	if err != nil {
		return nil, err
	}
	return work.shrunk(work.needed(func(inputs []bool) { keepAll(inputs) }))
}

// CompactColumns is [Network.Compact], and also drops the columns of a table that no longer matter. The copy's schema
// has the others, so it may take fewer inputs. A network for images, shaped arrays or sequences keeps all of its own.
func (n *Network) CompactColumns() (*Network, error) {
	schema := n.Info.Schema
	if !schema.HasColumns() || !samples.IsFlat(schema.Shape) || schema.Time != nil {
		return n.Compact()
	}
	work, err := n.folded()
	if err != nil {
		return nil, err
	}
	var columns []int
	compact, err := work.shrunk(work.needed(func(inputs []bool) { columns = keepWholeColumns(schema.Features, inputs) }))
	if err != nil {
		return nil, err
	}
	compact.Info.Schema, compact.Info.Shape = schema.Keep(columns), []int{compact.Inputs()}
	return compact, nil
}

// keepWholeColumns marks all inputs of each column that has a marked one, and returns those columns.
func keepWholeColumns(features []samples.Column, inputs []bool) (columns []int) {
	for i, c := range features {
		if own := inputs[:c.Width()]; slices.Contains(own, true) {
			keepAll(own)
			columns = append(columns, i)
		}
		inputs = inputs[c.Width():]
	}
	return columns
}

// UsedInputs reports for each input whether it can affect an output.
func (n *Network) UsedInputs() []bool {
	c := n.Circuit()
	used := lists.Pick(c.Observable(), c.Inputs)
	for _, i := range n.ignoredInputs() {
		used[i] = false
	}
	return used
}

// ignoredInputs returns those that the network's scaling makes zero, since they did not vary in training.
func (n *Network) ignoredInputs() []int {
	scale, ok := n.Layers()[0].(*Scale)
	if !ok {
		return nil
	}
	return lists.Marked(lists.Map(scale.Scaling().Deviation, func(deviation float32) bool { return deviation == 0 }))
}

// folded returns a copy of the network with its constants folded.
func (n *Network) folded() (*Network, error) {
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	work, err := Unmarshal(content)
	if err != nil {
		return nil, err
	}
	work.Threads = n.Threads
	return work, work.foldConstants()
}

// shrunk returns a network of the values that [Network.needed] has marked, which shares layers with this one.
func (n *Network) shrunk(kept [][]bool) (_ *Network, err error) {
	smaller := map[string]Layer{}
	for i, st := range n.steps {
		if s, ok := as[shrinker](st.Layer); ok {
			if smaller[st.Name()], err = s.shrunk(lists.Marked(kept[st.from[0]]), lists.Marked(kept[i+1])); err != nil {
				return nil, err
			}
		}
	}
	body, err := replaced(n.body, smaller)
	if err != nil {
		return nil, err
	}
	compact, err := NewNetwork(n.loss, body.(*Group).parts...)
	if err != nil {
		return nil, err
	}
	for i, p := range compact.Params() {
		p.Frozen = n.body.params[i].Frozen
	}
	compact.Info, compact.Threads = n.Info, n.Threads
	return compact, nil
}

// foldConstants moves what no input reaches into the bias of the sparse layers that read it.
func (n *Network) foldConstants() error {
	c, p, s := n.Circuit(), newPipeline(n.body, 1, 1, true), &scope{threads: 1, samples: 1, extents: []samples.Extent{{Steps: 1}}}
	p.load(s)
	p.forward(s, make([]lanes, n.Outputs()), make([]lanes, n.Inputs()))
	reached := c.Reached()
	for _, i := range n.ignoredInputs() {
		reached[c.Inputs[i]] = false
	}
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
// for others both before and after it, so it goes round until none is added. In each round, keepInputs may mark further inputs.
func (n *Network) needed(keepInputs func([]bool)) [][]bool {
	kept := [][]bool{make([]bool, n.Inputs())}
	for _, st := range n.steps {
		kept = append(kept, make([]bool, st.Outputs()))
	}
	keepAll(kept[len(kept)-1])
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
		keepInputs(kept[0])
		keepOne(kept[0])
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
