package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A Shrinker is a [Builder] that can do with fewer values. Its operations say which those are, as an ops.Narrower.
type Shrinker interface {
	// Shrink returns the layer for the inputs and outputs that stay, given as ascending lists.
	Shrink(in, out []int) (Layer, error)
}

// A Keeper is a [Shrinker] that cannot drop all that its operations could.
type Keeper interface {
	Shrinker
	// Keep marks further inputs and outputs that must stay if the marked ones do.
	Keep(in, out ops.Marks)
}

// Compact returns a copy of the network without the neurons that no longer
// matter. Its inputs, outputs and, up to rounding, predictions are the same.
//
// A neuron goes if it has no path to an output. A feed-forward neuron that no input reaches goes too, and
// its constant output into the next layer's bias. Leaky cells keep their size, and so does a layer that is no [Shrinker].
func (n *Network) Compact() (*Network, error) {
	return n.shrunk(ops.Marks.KeepAll)
}

// CompactColumns is [Network.Compact], and also drops the columns of a table that no longer matter. The copy's schema
// has the others, so it may take fewer inputs. A network for images, shaped arrays or sequences keeps all of its own.
func (n *Network) CompactColumns() (*Network, error) {
	schema := n.Info.Schema
	if !schema.HasColumns() || !samples.IsFlat(schema.Shape) || schema.Time != nil {
		return n.Compact()
	}
	var columns []int
	compact, err := n.shrunk(func(inputs ops.Marks) { columns = keepWholeColumns(schema.Features, inputs) })
	if err != nil {
		return nil, err
	}
	compact.Info.Schema, compact.Info.Shape = schema.Keep(columns), []int{compact.Inputs()}
	return compact, nil
}

// keepWholeColumns marks all inputs of each column that has a marked one, and returns those columns.
func keepWholeColumns(features []samples.Column, inputs ops.Marks) (columns []int) {
	for i, c := range features {
		if own := inputs[:c.Width()]; slices.Contains(own, true) {
			own.KeepAll()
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
	_, factors := inputScaling(n.built.Load().Graph)
	return lists.Marked(lists.Map(factors, func(factor float32) bool { return factor == 0 }))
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

// A span is a layer that is no group, with its inputs and its output in a graph.
type span struct {
	Layer
	in  []*ops.Value
	out *ops.Value
}

// inputs returns a copy of the marks of all its inputs, side by side.
func (s span) inputs(marks map[*ops.Value]ops.Marks) ops.Marks {
	return lists.Flat(s.in, func(v *ops.Value) []bool { return marks[v] })
}

// keep marks what the layer cannot drop.
func (s span) keep(marks map[*ops.Value]ops.Marks) {
	in, out := s.inputs(marks), marks[s.out]
	if _, shrinks := optional[Shrinker](s.Layer); !shrinks {
		in.KeepAll()
		out.KeepAll()
	} else if keeper, ok := optional[Keeper](s.Layer); ok {
		keeper.Keep(in, out)
	}
	for _, v := range s.in {
		marks[v].Tie(in[:v.Width()])
		in = in[v.Width():]
	}
}

// spansOf returns a graph of a group, and the spans of its layers. A composite that shrinks by itself is one.
func spansOf(body *Group) (g *ops.Graph, spans []span, err error) {
	var build BuildFunc
	build = func(b *ops.Builder, l Layer, in ...*ops.Value) *ops.Value {
		_, shrinks := optional[Shrinker](l)
		if c, ok := optional[Composite](l); ok && !shrinks {
			return c.BuildWith(build, b, in[0])
		}
		y := buildFrom(b, l, in...)
		spans = append(spans, span{l, in, y})
		return y
	}
	g, err = graphOf(body, func(b *ops.Builder, x *ops.Value) *ops.Value { return build(b, body, x) })
	return g, spans, err
}

// shrunk returns a copy of the network with only the values that matter.
// keepInputs may mark further inputs, and is called until nothing changes.
func (n *Network) shrunk(keepInputs func(ops.Marks)) (*Network, error) {
	if n.IsQuantized() {
		return nil, ErrQuantized
	}
	work, err := n.folded()
	if err != nil {
		return nil, err
	}
	var inputs ops.Marks
	parts, err := shrunkParts(work.body, func(marks ops.Marks) {
		keepInputs(marks)
		inputs = marks
	})
	if err != nil {
		return nil, err
	}
	compact, err := newNetwork(work.loss, work.Info.Tokens, parts)
	if err != nil {
		return nil, err
	}
	for i, p := range compact.Params() {
		p.Frozen = n.body.params[i].Frozen
	}
	if n.foreign != nil {
		if err := n.checkShrunk(compact, lists.Marked(inputs)); err != nil {
			return nil, fmt.Errorf("one of the layers %q does not shrink rightly: %w", lists.Map(n.foreign, Layer.Name), err)
		}
	}
	compact.Info, compact.Threads = work.Info, n.Threads
	return compact, nil
}

// checkShrunk compares the network with a smaller one that takes some of its inputs, as a file gives that back.
// It is for the layers from other packages, whose Shrink and With may be wrong.
func (n *Network) checkShrunk(compact *Network, inputs []int) error {
	content, err := compact.MarshalBinary()
	if err == nil {
		compact, err = Unmarshal(content)
	}
	if err != nil {
		return err
	}
	plain, err := NewNetwork(SquaredError, n.body.parts...)
	if err != nil {
		return err
	}
	scaling, isScaled := n.FeatureScaling()
	rows := slices.Collect(slices.Chunk(kernel.Floats(madeUp(n.Inputs())), n.Inputs()))
	asSamples := func(rows [][]float32) [][]float32 {
		if n.TakesSequences() {
			return [][]float32{slices.Concat(rows...)}
		}
		return rows
	}
	for k, row := range rows {
		for i := range row {
			if row[i] *= trials[k*len(trials)/len(rows)].scale; isScaled {
				row[i] = scaling.Mean[i] + row[i]*scaling.Deviation[i]
			}
		}
	}
	want, refusal := plain.Predict(asSamples(rows))
	if refusal != nil { // as of made-up ids
		return nil
	}
	if err := compact.SetLoss(SquaredError); err != nil {
		return err
	}
	got, err := compact.Predict(asSamples(lists.Map(rows, func(row []float32) []float32 { return lists.Pick(row, inputs) })))
	if err == nil && !slices.EqualFunc(slices.Concat(got...), slices.Concat(want...), near) {
		return errors.New("the outputs would change")
	}
	return err
}

// shrunkParts returns those of a group, with only the values that matter.
func shrunkParts(body *Group, keepInputs func(ops.Marks)) ([]Layer, error) {
	g, spans, err := spansOf(body)
	if err != nil {
		return nil, err
	}
	kept := g.Needed(func(marks map[*ops.Value]ops.Marks) {
		for _, s := range spans {
			s.keep(marks)
		}
		keepInputs(marks[g.Inputs[0]])
	})
	smaller := map[string]Layer{}
	for _, s := range spans {
		if shrinker, ok := optional[Shrinker](s.Layer); ok {
			in, out := lists.Marked(s.inputs(kept)), lists.Marked(kept[s.out])
			if smaller[s.Name()], err = shrinker.Shrink(in, out); err != nil {
				return nil, err
			}
		}
	}
	return replaced(body.parts, smaller)
}

// foldConstants moves what no input reaches into the bias of the sparse layers that read it.
func (n *Network) foldConstants() error {
	g, c := n.built.Load().Graph, n.Circuit()
	nodes := foldable(g)
	if nodes == nil {
		return nil
	}
	inputs, err := valuesAtZero(g, lists.Map(nodes, func(node *ops.Node) *ops.Value { return node.In[0] }))
	if err != nil {
		return err
	}
	varying, varies := *c, slices.Repeat([]bool{true}, len(c.Inputs))
	for _, i := range n.ignoredInputs() {
		varies[i] = false
	}
	varying.Inputs = lists.Pick(c.Inputs, lists.Marked(varies))
	reached := varying.Reached()
	var edits []graph.Edit
	for i, node := range nodes {
		s := paramOf(node.In[ops.Weights]).synapses
		edit, sources := graph.Edit{Layer: s.name}, c.Layers[slices.Index(n.synapses, s)].Sources
		for k, e := range s.wiring.All() {
			if !reached[sources[e.Source]] {
				s.bias.values[e.Target] += s.weights.values[k] * inputs[i][e.Source]
				edit.Remove = append(edit.Remove, e)
			}
		}
		edits = append(edits, edit)
	}
	return n.Rewire(edits, true)
}

// foldable returns the linear functions that have sparse weights and a bias to themselves.
func foldable(g *ops.Graph) (nodes []*ops.Node) {
	uses := map[*Param]int{}
	for _, p := range lists.Flat(g.Nodes, paramsIn) {
		uses[p]++
	}
	for _, node := range g.Nodes {
		_, recurs := node.Op.(ops.Recur)
		if recurs || slices.ContainsFunc(node.In, func(v *ops.Value) bool { return slices.Contains(g.Inputs[1:], v) }) {
			return nodes // from here on, a value that no input reaches may change over time
		}
		if _, ok := node.Op.(ops.Linear); ok {
			weights, bias := paramOf(node.In[ops.Weights]), paramOf(node.In[ops.Bias])
			if uses[weights] == 1 && uses[bias] == 1 && weights.synapses != nil && weights.synapses.bias == bias && node.In[0].IsFlat() {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// valuesAtZero returns some values of a graph whose inputs are all zero.
func valuesAtZero(g *ops.Graph, values []*ops.Value) ([][]float32, error) {
	p, err := plan.New(g.For(values...), plan.Options{})
	if err != nil {
		return nil, err
	}
	zeros := func(v *ops.Value) []float32 { return make([]float32, v.Width()) }
	results := lists.Map(values, zeros)
	return results, p.Run(results, lists.Map(g.Inputs, zeros))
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
