package layers

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// GraphInput stands for the input of a graph among the names that a [Step] reads from.
const GraphInput = ""

// A Step is a layer of a graph, with the names of the earlier layers whose outputs it takes.
// Only a [Merger] takes more than one.
type Step struct {
	Layer Layer
	From  []string
}

// A Merger is a [Builder] that can take its inputs from several layers of a graph.
// Outside a graph it takes them side by side, as one.
type Merger interface {
	Builder
	// Widths returns the number of values in each input. Their sum is the layer's Inputs.
	Widths() []int
	// Merge is Build for inputs that are apart.
	Merge(b *ops.Builder, in ...*ops.Value) *ops.Value
}

// NewGraph returns a layer that wires others in any way without a cycle. Its output is that of the last step.
// Each other step must be read by a later one.
//
// A later step must read each step but the last. A step cannot read a layer that is inside another step, and only a
// [Merger] reads several layers.
func NewGraph(name string, steps ...Step) (*Group, error) {
	parts := lists.Map(steps, func(s Step) Layer { return s.Layer })
	return newGraph(name, parts, lists.Map(steps, func(s Step) []string { return slices.Clone(s.From) }))
}

func newGraph(name string, parts []Layer, from [][]string) (*Group, error) {
	if err := checkParts(name, parts); err != nil {
		return nil, err
	}
	if len(from) != len(parts) {
		return nil, fmt.Errorf("%s has %d layers and the sources of %d, want those of each",
			name, len(parts), len(from))
	}
	widths := map[string]int{GraphInput: widthsOf(parts[0], len(from[0]))[0]}
	unread := map[string]bool{}
	for i, l := range parts {
		if err := checkSources(l, from[i], widths); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if _, isTaken := widths[l.Name()]; isTaken {
			return nil, fmt.Errorf("%s: the name %q is empty or taken, want one for each layer", name, l.Name())
		}
		for _, source := range from[i] {
			delete(unread, source)
		}
		widths[l.Name()], unread[l.Name()] = l.Outputs(), true
	}
	last := len(parts) - 1
	if i := slices.IndexFunc(parts[:last], func(l Layer) bool { return unread[l.Name()] }); i >= 0 {
		return nil, fmt.Errorf("%s: nothing reads layer %q, want that only of the last", name, parts[i].Name())
	}
	c := Config{Name: name, Inputs: widths[GraphInput], Outputs: parts[last].Outputs()}
	return &Group{NewBase(c, paramsOf(parts)...), asGraph, slices.Clone(parts), from}, checkName(name)
}

func checkParts(name string, parts []Layer) error {
	if i := slices.IndexFunc(parts, func(l Layer) bool { return l == nil || reflect.ValueOf(l).IsZero() }); i >= 0 {
		return fmt.Errorf("layer %d of %s is nil", i, name)
	}
	if len(parts) == 0 {
		return fmt.Errorf("%s has no layers, want at least one", name)
	}
	return nil
}

// widthsOf returns those that a layer takes, if it is given so many inputs.
func widthsOf(l Layer, inputs int) []int {
	if merger, ok := optional[Merger](l); ok && inputs > 1 && len(merger.Widths()) > 0 {
		return merger.Widths()
	}
	return []int{l.Inputs()}
}

// checkSources compares what a layer takes with the widths of the earlier layers that it names.
func checkSources(l Layer, from []string, widths map[string]int) error {
	wanted := widthsOf(l, len(from))
	if len(from) != len(wanted) {
		return fmt.Errorf("layer %q reads from %d layers, want %d", l.Name(), len(from), len(wanted))
	}
	for i, source := range from {
		width, isKnown := widths[source]
		if !isKnown {
			return fmt.Errorf("layer %q reads from %q, want an earlier layer or GraphInput", l.Name(), source)
		}
		if width != wanted[i] {
			return fmt.Errorf("layer %q takes %d inputs, want the %d values of %q", l.Name(), wanted[i], width, source)
		}
	}
	return nil
}

// buildSteps adds the layers of a graph.
func (g *Group) buildSteps(build BuildFunc, b *ops.Builder, x *ops.Value) *ops.Value {
	outputs := map[string]*ops.Value{GraphInput: x}
	for i, part := range g.parts {
		x = build(b, part, lists.Map(g.from[i], func(name string) *ops.Value { return outputs[name] })...)
		outputs[part.Name()] = x
	}
	return x
}

// buildFrom is [Build] for one input, or for the several of a [Merger].
func buildFrom(b *ops.Builder, l Layer, in ...*ops.Value) *ops.Value {
	if len(in) == 1 {
		return Build(b, l, in[0])
	}
	return checked(b, l, func() *ops.Value { return l.(Merger).Merge(b, in...) })
}
