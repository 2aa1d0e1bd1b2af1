package source

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// This file has the convolutions and pools. A signal of one dimension is an image of one row.

// asImages returns a value of one or two dimensions after its channels as one of two.
func (t *tracer) asImages(x *value) *value {
	if x.rank() != 3 && x.rank() != 4 {
		refuse("an input has the shape %v, want one or two dimensions after the channels", x.Shape)
	}
	return t.reshape(x, slices.Concat(x.Shape[:2], withRank(x.Shape[2:], 2))...)
}

// pair returns a number for the height and one for the width. Each is at least its default.
func (n *node) pair(name string, given []int, byDefault int) [2]int {
	dimensions := n.in[0].rank() - 2
	if len(given) > 0 && (len(given) != dimensions || slices.Min(given) < byDefault || slices.Max(given) > limit.Width) {
		refuse("it has the %s %v, want %d from %d to %d", name, shortened(given), dimensions, byDefault, limit.Width)
	}
	all := append([]int{byDefault, byDefault}, given...)
	return [2]int(all[len(all)-2:])
}

// window reads the attributes that all these operators share.
func (n *node) window(size []int) (w ops.Window) {
	w.Size = n.pair("window", size, 1)
	w.Stride, w.Dilation = n.pair(
		"strides",
		n.integers("strides", noInput),
		1,
	), n.pair(
		"dilations",
		n.integers("dilations", noInput),
		1,
	)
	if pads := n.integers("pads", noInput); n.text("auto_pad", "NOTSET") == "NOTSET" {
		before, after := n.pair("pads", pads[:len(pads)/2], 0), n.pair("pads", pads[len(pads)/2:], 0)
		w.Padding = [4]int{before[0], before[1], after[0], after[1]}
	}
	return w
}

// reach returns the number of places from the first tap of a window to the last.
func reach(w ops.Window, axis int) int { return (w.Size[axis]-1)*w.Dilation[axis] + 1 }

func (n *node) padsToSame() bool {
	return slices.Contains([]string{"SAME_UPPER", "SAME_LOWER"}, n.text("auto_pad", ""))
}

// sharePadding divides a total between the two ends of an axis.
func sharePadding(w *ops.Window, axis, total int, moreAfter bool) {
	if w.Padding[axis] = total - total>>1; moreAfter {
		w.Padding[axis] = total >> 1
	}
	w.Padding[axis+2] = total - w.Padding[axis]
}

// windowOver is window for some images, which auto_pad may ask to keep their size over the stride.
func (n *node) windowOver(x *value, size []int) ops.Window {
	w := n.window(size)
	for axis, length := range x.Shape[2:] {
		if total := (length-1)/w.Stride[axis]*w.Stride[axis] + reach(w, axis) - length; n.padsToSame() {
			sharePadding(&w, axis, max(total, 0), n.text("auto_pad", "") == "SAME_UPPER")
		}
	}
	return w
}

// slide applies an op to images, and returns its result with as many dimensions as the node's input has.
func (n *node) slide(op ops.Op, x *value, constants ...*ops.Value) *value {
	y := n.add(op, append([]*ops.Value{n.operand(x, trimmed(x.Shape, 3)...)}, constants...)...)
	shape := withRank(y.Fixed(), 4)
	return n.result(y, x.Type, slices.Concat(shape[:2], shape[6-n.in[0].rank():]))
}

// convolve takes filters whose elements are in the order [filter, channel, row, column].
func (n *node) convolve(op ops.Conv, x, filters *value, count int) *value {
	if n.fixed(1) == nil {
		refuse("it has no filters, want some")
	}
	y := n.slide(op, x, n.weights("conv", Matrix, filters, count, filters.size()/count), nil)
	if bias := n.optional(2); bias != nil {
		return n.combine(ops.Add, y, n.reshape(bias, withLength(withRank(nil, y.rank()), 1, count)...))
	}
	return y
}

func buildConv(n *node) *value {
	x, filters := n.asImages(n.in[0]), n.asImages(n.in[1])
	op := ops.Conv{Window: n.windowOver(x, n.in[1].Shape[2:]), Groups: n.integer("group", 1)}
	if filters.Shape[1]*op.Groups != x.Shape[1] {
		refuse(
			"its filters take %d groups of %d channels, want the %d of its input",
			op.Groups,
			filters.Shape[1],
			x.Shape[1],
		)
	}
	if pad := n.in[0].maker(
		"Pad",
	); pad != nil && pad.text("mode", "constant") == "constant" &&
		n.scalar(pad.filling()) == 0 {
		x = n.unpadded(&op.Window, x, pad)
	}
	return n.convolve(op, x, filters, filters.Shape[0])
}

// unpadded returns images as they were before a Pad of zeros, if a window can do the padding.
func (t *tracer) unpadded(w *ops.Window, x *value, pad *node) *value {
	before, after := pad.paddings()
	if len(before) != 4 || before[0]+before[1]+after[0]+after[1] > 0 || slices.Min(slices.Concat(before, after)) < 0 {
		return x
	}
	for axis := range 2 {
		w.Padding[axis] += before[2+axis]
		w.Padding[axis+2] += after[2+axis]
	}
	return pad.in[0]
}

// buildConvTranspose puts zeros between the input's elements, and convolves that with the filters turned round.
func buildConvTranspose(n *node) *value {
	x, filters, groups := n.asImages(n.in[0]), n.asImages(n.in[1]), n.integer("group", 1)
	if groups < 1 || filters.Shape[0] != x.Shape[1] || x.Shape[1]%groups != 0 {
		refuse("its filters take %d channels in %d groups, want the %d of its input", filters.Shape[0], groups, x.Shape[1])
	}
	w, wanted := n.window(n.in[1].Shape[2:]), n.integers("output_shape", noInput)
	extra := n.pair("output_padding", n.integers("output_padding", noInput), 0)
	for axis, length := range slices.Clone(x.Shape[2:]) {
		full := (length-1)*w.Stride[axis] + reach(w, axis) + extra[axis]
		if moreAfter := n.text("auto_pad", "") == "SAME_UPPER"; len(wanted) > 0 {
			total := full - n.pair("output_shape", wanted[max(0, len(wanted)+2-n.in[0].rank()):], 1)[axis]
			sharePadding(&w, axis, max(total, 0), moreAfter)
			full -= min(total, 0)
		} else if n.padsToSame() {
			sharePadding(&w, axis, max(full-length*w.Stride[axis], 0), moreAfter)
		}
		count := full - w.Padding[axis] - w.Padding[axis+2] + reach(w, axis) - 1
		n.spend([]int{count})
		x = n.pick(x, 2+axis, lists.Map(lists.Indices(count), func(i int) int {
			if at := i + w.Padding[axis] - reach(
				w,
				axis,
			) + 1; at >= 0 && at%w.Stride[axis] == 0 &&
				at/w.Stride[axis] < length {
				return at / w.Stride[axis]
			}
			return nowhere
		}))
	}
	each := filters.Shape[1]
	filters = n.reshape(filters, groups, filters.Shape[0]/groups, each, w.Size[0], w.Size[1]).
		swap(1, 2).
		reverse(3).
		reverse(4)
	op := ops.Conv{Window: ops.Window{Size: w.Size, Stride: [2]int{1, 1}, Dilation: w.Dilation}, Groups: groups}
	return n.convolve(op, x, filters, groups*each)
}

func buildPool(n *node) *value {
	x, size := n.asImages(n.in[0]), n.integers("kernel_shape", noInput)
	if len(size) == 0 {
		refuse("it has no kernel_shape, want one")
	}
	op := ops.Pool{Window: n.windowOver(x, size), Average: n.Op == "AveragePool"}
	for axis, length := range slices.Clone(x.Shape[2:]) {
		before, after, stride := op.Padding[axis], op.Padding[axis+2], op.Stride[axis]
		n.spend([]int{before + length + after})
		if n.flag("count_include_pad", false) {
			places := lists.Map(lists.Indices(before+length+after), func(i int) int { return padded("", i-before, length) })
			x, op.Padding[axis], op.Padding[axis+2] = n.pick(x, 2+axis, places), 0, 0
		}
		// A last window may hang over the end, if it starts before the padding there.
		room := before + length + after - reach(op.Window, axis)
		if last := (room + stride - 1) / stride * stride; n.flag("ceil_mode", false) && last > room && last < before+length {
			op.Padding[axis+2] += last - room
		}
	}
	if !x.Type.IsFloat() {
		return n.cast(n.slide(op, n.cast(x, Float32)), x.Type)
	}
	return n.slide(op, x)
}
