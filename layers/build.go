package layers

import (
	"fmt"
	"reflect"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/layers/internal/tape"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Builder is a layer that is made of operations, as all of this package's are. It runs on their kernels, package serve
// can run it, and its Apply is one call of [Apply]. A layer that has only Apply is one opaque node of a network's graph.
//
// A type that embeds a Builder is opaque too, since its Build may be the embedded one, and differ from its Apply.
//
// A layer whose method TakesSequences reports true makes its network one of sequences, so that its values have an axis
// of time. There, [ops.Builder.State] adds an input that starts as zeros. One operation must read that state, go
// through the frames itself, and give the next state as its last output. Such a network trains, serves and exports.
// Simulation and evolution need the only state to be that of a recurrent layer.
//
// Compaction keeps the layer's size, unless it is a [Shrinker] or a [Composite]. A layer with a state always keeps its
// size. Shrink must copy the settings. A composite must work for any widths of its layers, and keep those widths in
// exported fields. One that applies a layer twice can be compacted only if both uses keep the same neurons.
// [Network.Compact] compares a few outputs before and after, and refuses a layer that changes them.
type Builder interface {
	Layer
	// Build adds the layer's nodes, and returns its output. The input has the layer's width, in any shape.
	// The parameters come from [Param.Value].
	Build(b *ops.Builder, x *ops.Value) *ops.Value
}

// Build adds any layer to a graph of operations, and returns its output. A layer that holds others calls it for each.
func Build(b *ops.Builder, l Layer, x *ops.Value) *ops.Value {
	if builder, ok := optional[Builder](l); ok {
		return buildChecked(b, builder, x)
	}
	return buildChecked(b, opaque{l}, x)
}

func buildChecked(b *ops.Builder, l Builder, x *ops.Value) *ops.Value {
	if b.Err() == nil && x.Width() != l.Inputs() {
		b.OK(fmt.Errorf("layer %q takes %d inputs, want the %d values before it", l.Name(), l.Inputs(), x.Width()))
	}
	return checked(b, l, func() *ops.Value { return l.Build(b, x) })
}

// checked calls the function that adds a layer's nodes, and makes sure of its result.
func checked(b *ops.Builder, l Layer, build func() *ops.Value) (y *ops.Value) {
	if b.Err() != nil {
		return nil
	}
	outer := b.Name
	defer func() { b.Name = outer }()
	b.Name = l.Name()
	err := check.Safely(func() error {
		y = build()
		return nil
	})
	if err == nil && b.Err() == nil && (!y.IsComputed() || y.Elem != ops.Float32 || y.Width() != l.Outputs()) {
		err = fmt.Errorf("its Build gives no computed value of %d float32, as its Outputs say", l.Outputs())
	}
	if err != nil {
		b.OK(fmt.Errorf("layer %q: %w", l.Name(), err))
	}
	if b.Err() != nil {
		return nil
	}
	return y
}

// optional returns a layer as some interface, unless it embeds a layer that has it too.
func optional[T any](l Layer) (T, bool) {
	t := reflect.TypeOf(l)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	own, ok := l.(T)
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		field, wanted := t.Field(i), reflect.TypeFor[T]()
		if field.Anonymous && (field.Type.Implements(wanted) || reflect.PointerTo(field.Type).Implements(wanted)) {
			ok = false
		}
	}
	return own, ok
}

// graphOf returns that of a layer, from a flat input to a flat output. It adds the layer with the given function.
func graphOf(l Layer, build func(b *ops.Builder, x *ops.Value) *ops.Value) (*ops.Graph, error) {
	if min(l.Inputs(), l.Outputs()) < 1 || max(l.Inputs(), l.Outputs()) > limit.Width {
		return nil, fmt.Errorf("layer %q takes %d values and gives %d, want 1 to %d of each",
			l.Name(), l.Inputs(), l.Outputs(), limit.Width)
	}
	b, input := &ops.Builder{Name: l.Name()}, ops.Samples(l.Inputs())
	if takesSequences(l) {
		input = ops.Sequences(l.Inputs())
	}
	y := b.Flatten(build(b, b.Graph.Input(input)))
	if len(b.Graph.Inputs) > 1 && !input.HasTime() {
		b.OK(fmt.Errorf("layer %q has a state and takes single samples: want a TakesSequences method that returns true", l.Name()))
	}
	return b.Finish(y)
}

// GraphOf returns any layer as a graph of operations, which follows the layer's weights and edges.
func GraphOf(l Layer) (*ops.Graph, error) {
	return graphOf(l, func(b *ops.Builder, x *ops.Value) *ops.Value { return Build(b, l, x) })
}

// A Sequential layer may take sequences of any length. If it does, so does a network that has it.
type Sequential interface {
	TakesSequences() bool
}

func takesSequences(l Layer) bool {
	s, ok := l.(Sequential)
	return ok && s.TakesSequences()
}

// Apply adds a layer's operations to the Gorgonia graph of x, a float32 [batch, inputs] matrix. Each is one Gorgonia op.
func Apply(l Builder, x *gorgonia.Node) (*gorgonia.Node, error) { return apply(l, x, 0) }

func apply(l Builder, x *gorgonia.Node, threads int) (*gorgonia.Node, error) {
	if takesSequences(l) {
		return nil, errSequences
	}
	s, err := tape.ScopeFor(x, l.Inputs(), threads)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", leavesOf(l)[0].Name(), err)
	}
	g, err := graphOf(l, func(b *ops.Builder, x *ops.Value) *ops.Value { return buildChecked(b, l, x) })
	if err != nil {
		return nil, err
	}
	return s.Attach(g, x)
}

// HoldValues keeps Gorgonia's tape machine from overwriting any node of a graph. Call it after gorgonia.Grad,
// and before you make the machine. The graphs that Coppice builds have it already.
//
// The machine reuses the memory of a node once no op reads it, and overlooks that the result of Reshape shares
// its memory with its operand. So an op on one of them can change the other, and with it a value or a gradient.
func HoldValues(g *gorgonia.ExprGraph) error { return tape.HoldValues(g) }
