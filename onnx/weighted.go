package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// This file has the operators that become layers with weights or windows.

// A matrix has a row of weights for each target, and its bias.
type matrix struct {
	weights, bias []float64 // bias may be nil
	targets       int
}

// wired is a layer with edges.
type wired interface {
	layers.Layer
	Weights() *layers.Param
	Bias() *layers.Param
}

// weighted adds a stage whose edges are the weights that are not zero.
func (im *importer) weighted(kind string, width int, from *stage, m *matrix, build func(layers.Config) (wired, error)) *stage {
	st := im.add(kind, width, from)
	st.matrix, st.activation = m, layers.Linear
	st.build = func(name string) (layers.Layer, error) {
		var edges []graph.Edge
		var weights []float32
		sources := len(m.weights) / m.targets
		for i, w := range narrow(m.weights) {
			if w != 0 {
				edges, weights = append(edges, graph.Edge{Source: i % sources, Target: i / sources}), append(weights, w)
			}
		}
		wiring, err := graph.NewWiring(sources, m.targets, edges)
		if err != nil {
			return nil, err
		}
		l, err := build(layers.Config{Name: name, Wiring: wiring, Activation: st.activation, NoBias: m.bias == nil})
		if err != nil {
			return nil, err
		}
		if copy(l.Weights().Values(), weights); m.bias != nil {
			copy(l.Bias().Values(), narrow(m.bias))
		}
		return l, nil
	}
	return st
}

// diagonal adds a stage of fixed functions, for those that a scaling cannot be.
func (im *importer) diagonal(from *stage, functions []affine) *stage {
	st := im.add("affine", from.width, from)
	st.build = func(name string) (layers.Layer, error) {
		loops := lists.Map(lists.Indices(st.width), func(i int) graph.Edge { return graph.Edge{Source: i, Target: i} })
		wiring, err := graph.NewWiring(st.width, st.width, loops)
		if err != nil {
			return nil, err
		}
		l, err := layers.NewSparse(layers.Config{Name: name, Wiring: wiring, Frozen: true, Auxiliary: true})
		if err != nil {
			return nil, err
		}
		for i, f := range functions {
			l.Weights().Values()[i], l.Bias().Values()[i] = float32(f.factor), float32(f.offset)
		}
		l.Bias().Frozen = true
		return l, nil
	}
	return st
}

// convertProduct is Gemm, and MatMul as its plain case.
func convertProduct(n *node) (_ *value, err error) {
	n.ignore("broadcast")
	x, w, bias := n.inputs[0], n.fixed(1), n.fixed(2)
	alpha, beta, transposed := float64(n.float("alpha", 1)), float64(n.float("beta", 1)), n.integer("transB", 0) != 0
	switch {
	case w == nil:
		return nil, n.err
	case x.from == nil:
		return nil, errConstant
	case n.integer("transA", 0) != 0:
		return nil, errMixes
	case len(w.shape) != 2 || w.size() == 0 || len(x.shape) < 2 || x.shape[len(x.shape)-1] != x.size():
		return nil, fmt.Errorf("it multiplies the shapes %v and %v, want a row for each sample, and a matrix", n.dims(x), w.shape)
	case !transposed:
		if w, err = n.permute(w, []int{1, 0}); err != nil {
			return nil, err
		}
	}
	if w.shape[1] != x.size() {
		return nil, fmt.Errorf("its matrix takes %d values, want the %d of its input", w.shape[1], x.size())
	}
	if _, err := n.spend(w.shape); err != nil {
		return nil, err
	}
	x = n.unordered(x)
	m := &matrix{weights: make([]float64, w.size()), targets: w.shape[0]}
	for i, weight := range w.data {
		m.weights[i-i%x.size()+int(x.at(i%x.size()))] = alpha * weight
	}
	y := &value{shape: append(slices.Clone(x.shape[:len(x.shape)-1]), m.targets)}
	if bias != nil {
		offsets, err := n.forEachElement(bias, y)
		if m.bias = lists.Map(offsets, func(b float64) float64 { return beta * b }); err != nil {
			return nil, err
		}
	}
	return y.on(n.weighted("hidden", m.targets, x.from, m, func(c layers.Config) (wired, error) { return layers.NewSparse(c) })), nil
}

// image returns the shape of a computed value with channels and one or two further axes.
func image(x *value) (layers.Image, error) {
	switch {
	case x.from == nil:
		return layers.Image{}, errConstant
	case len(x.shape) == 3:
		return layers.Image{Channels: x.shape[1], Height: 1, Width: x.shape[2]}, nil
	case len(x.shape) == 4:
		return layers.Image{Channels: x.shape[1], Height: x.shape[2], Width: x.shape[3]}, nil
	}
	return layers.Image{}, fmt.Errorf("a sample has the shape %v, want channels of one or two dimensions", x.shape[1:])
}

// window reads the attributes of a convolution or a pool.
func (n *node) window(size []int) (in layers.Image, w layers.Window, err error) {
	if in, err = image(n.inputs[0]); err != nil {
		return in, w, err
	}
	rank := len(n.inputs[0].shape) - 2
	pair := func(given []int, byDefault int) [2]int {
		if given != nil && (len(given) != rank || slices.Min(given) < byDefault || slices.Max(given) > 1<<24) {
			err = fmt.Errorf("it has the sizes %v for its window, want %d from %d to %d", given[:min(len(given), maxRank)], rank, byDefault, 1<<24)
			given = nil
		}
		all := append([]int{byDefault, byDefault}, given...)
		return [2]int(all[len(all)-2:])
	}
	w.Size = pair(append([]int{}, size...), 1) // which has no default
	w.Stride, w.Dilation = pair(n.integers("strides", noInput), 1), pair(n.integers("dilations", noInput), 1)
	if pads := n.integers("pads", noInput); pads != nil {
		before, after := pair(pads[:len(pads)/2], 0), pair(pads[len(pads)/2:], 0)
		w.Padding = [4]int{before[0], before[1], after[0], after[1]}
	}
	switch mode := n.text("auto_pad", "NOTSET"); mode {
	case "NOTSET", "VALID":
	case "SAME_UPPER", "SAME_LOWER":
		for axis, length := range []int{in.Height, in.Width} {
			total := max(0, (length-1)/w.Stride[axis]*w.Stride[axis]+(w.Size[axis]-1)*w.Dilation[axis]+1-length)
			w.Padding[axis] = (total + int(truth(mode == "SAME_LOWER"))) / 2
			w.Padding[axis+2] = total - w.Padding[axis]
		}
	default:
		err = fmt.Errorf("auto_pad is %.20q, want NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode)
	}
	return in, w, err
}

// windowed returns a value, still without a stage, for the positions of a window.
func (n *node) windowed(in layers.Image, w layers.Window, channels int) (*value, error) {
	out := kernel.Window(w).Over(kernel.Image(in), channels)
	shape := []int{1, channels, out.Height, out.Width}
	if len(n.inputs[0].shape) == 3 {
		shape = []int{1, channels, out.Width}
	}
	if size, err := n.spend(shape); err != nil || size == 0 {
		return nil, cmp.Or(err, fmt.Errorf("its window %+v does not fit the image of %v", w, in))
	}
	return &value{shape: shape}, nil
}

func convertConv(n *node) (*value, error) {
	w, bias, groups := n.fixed(1), n.fixed(2), n.integer("group", 1)
	n.ignore("kernel_shape")
	if w == nil || len(w.shape) < 3 || w.size() == 0 || bias != nil && bias.size() != w.shape[0] {
		return nil, cmp.Or(n.err, errors.New("want filters with three or four axes, and a bias for each or for none"))
	}
	in, window, err := n.window(w.shape[2:])
	if err != nil {
		return nil, err
	}
	if w.shape[1]*groups != in.Channels {
		return nil, fmt.Errorf("its filters take %d groups of %d channels, want the %d of its input", groups, w.shape[1], in.Channels)
	}
	y, err := n.windowed(in, window, w.shape[0])
	if _, spendErr := n.spend(w.shape); err != nil || spendErr != nil {
		return nil, cmp.Or(err, spendErr)
	}
	m := &matrix{weights: slices.Clone(w.data), targets: w.shape[0]}
	if bias != nil {
		m.bias = slices.Clone(bias.data)
	}
	return y.on(n.weighted("conv", y.size(), n.plain(n.inputs[0]).from, m, func(c layers.Config) (wired, error) {
		return layers.NewConv(c, layers.Convolution{Input: in, Window: window, Groups: groups})
	})), nil
}

func convertPool(n *node) (*value, error) {
	n.ignore("storage_order") // of the indices, which nothing may read
	in, w, err := n.window(n.integers("kernel_shape", noInput))
	if err != nil {
		return nil, err
	}
	p := layers.Pooling{Input: in, Window: w, Average: n.GetOpType() == "AveragePool"}
	p.CountPadding = n.integer("count_include_pad", 0) != 0 && w.Padding != [4]int{}
	if n.integer("ceil_mode", 0) != 0 { // a last window may hang over the end
		for axis, length := range []int{in.Height, in.Width} {
			room := w.Padding[axis] + length + w.Padding[axis+2] - (w.Size[axis]-1)*w.Dilation[axis] - 1
			if last := (room + w.Stride[axis] - 1) / w.Stride[axis] * w.Stride[axis]; last > room && last < w.Padding[axis]+length {
				p.Padding[axis+2] += last - room
			}
		}
	}
	if p.CountPadding && p.Window != w {
		return nil, errors.New("it has both ceil_mode and count_include_pad, want at most one where there is padding")
	}
	y, err := n.windowed(in, p.Window, in.Channels)
	if err != nil {
		return nil, err
	}
	return y.on(n.pool(n.inputs[0], y.size(), p)), nil
}

func (im *importer) pool(x *value, width int, p layers.Pooling) *stage {
	st := im.add("pool", width, im.plain(x).from)
	st.build = func(name string) (layers.Layer, error) { return layers.NewPool(name, p) }
	return st
}

// reduction returns the operator that takes the mean or the maximum along some axes or, if it is global, all after the channels.
func reduction(average, global bool) operator {
	return operator{1, func(n *node) (*value, error) {
		x, given, keeps := n.inputs[0], n.integers("axes", 1), n.integer("keepdims", 1) != 0
		n.ignore("noop_with_empty_axes")
		if global {
			given = span(len(x.shape), 2, far, 1)
		}
		reduced, err := axes(given, len(x.shape))
		if err != nil || x.from == nil || reduced == nil || slices.Contains(reduced, 0) {
			return nil, cmp.Or(err, errors.New("want a computed value, and axes other than that of the batch"))
		}
		slices.Sort(reduced)
		kept := lists.Filter(lists.Indices(len(x.shape)), func(axis int) bool { return !slices.Contains(reduced, axis) })
		y, lengths := &value{shape: lists.Pick(x.shape, kept)}, lists.Pick(x.shape, reduced)
		if x, err = n.permute(x, slices.Concat(kept, reduced)); err != nil {
			return nil, err
		}
		for i := 0; i < len(reduced) && keeps; i++ {
			y.shape = slices.Insert(y.shape, reduced[i], 1)
		}
		in := layers.Image{Channels: y.size(), Height: product(lengths[:len(lengths)-1]), Width: lengths[len(lengths)-1]}
		return y.on(n.pool(x, y.size(), layers.Pooling{Input: in, Average: average})), nil
	}}
}

// setParams fills a normalization's parameters from the node's further inputs, as far as it has them.
func (n *node) setParams(l layers.Layer) error {
	for i, p := range l.Params() {
		if v := n.fixed(i + 1); v != nil && len(v.data) != len(p.Values()) {
			return fmt.Errorf("%s has %d values, want %d", p.Name(), len(v.data), len(p.Values()))
		} else if v != nil {
			copy(p.Values(), narrow(v.data))
		}
	}
	return n.err
}

func convertBatchNorm(n *node) (*value, error) {
	n.ignore("momentum", "is_test", "consumed_inputs")
	x, epsilon := n.inputs[0], max(float64(n.float("epsilon", 1e-5)), math.SmallestNonzeroFloat32)
	if x.from == nil || len(x.shape) < 2 || n.integer("training_mode", 0) != 0 || n.integer("spatial", 1) != 1 {
		return nil, errors.New("want a computed value with channels, in a model that was exported for inference")
	}
	in := layers.Image{Channels: x.shape[1], Height: 1, Width: product(x.shape[2:])}
	if own, err := image(x); err == nil {
		in = own
	}
	x = n.plain(x)
	st := n.add("norm", x.size(), x.from)
	st.activation = layers.Linear
	st.build = func(name string) (layers.Layer, error) {
		l, err := layers.NewChannelNorm(name, layers.Normalization{Input: in, Activation: st.activation, Epsilon: epsilon})
		if err != nil {
			return nil, err
		}
		return l, n.setParams(l)
	}
	return x.on(st), nil
}

func convertLayerNorm(n *node) (*value, error) {
	n.ignore("stash_type")
	x, epsilon := n.inputs[0], n.float("epsilon", normEpsilon)
	if axis, err := n.axis(-1); err != nil || x.from == nil || axis == 0 || product(x.shape[axis:]) != x.size() {
		return nil, cmp.Or(err, errors.New("it covers a part of a sample, want all of its values"))
	}
	if epsilon != normEpsilon {
		return nil, fmt.Errorf("its epsilon is %v, want %v", epsilon, normEpsilon)
	}
	x = n.plain(x)
	st := n.add("norm", x.size(), x.from)
	st.build = func(name string) (layers.Layer, error) {
		l, err := layers.NewLayerNorm(name, st.width)
		if err != nil {
			return nil, err
		}
		return l, n.setParams(l)
	}
	return x.on(st), nil
}
