package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// An Image is the shape of a sample whose values are ordered by channel, then row, then
// column, as in PyTorch. A one-dimensional signal is an image of height 1.
type Image struct {
	Channels int `json:"channels"`
	Height   int `json:"height"`
	Width    int `json:"width"`
}

// Size returns the number of values in a sample.
func (m Image) Size() int { return m.Channels * m.Height * m.Width }

func (m Image) String() string { return kernel.Image(m).String() }

func (m Image) positions() int { return m.Height * m.Width }

// with returns the image with another number of channels.
func (m Image) with(channels int) Image { return Image{channels, m.Height, m.Width} }

// neurons returns a circuit's neuron for each channel. If its values have different ones, as pixels do, a link pools them.
func (m Image) neurons(c *graph.Circuit, name string, values []int) (channels []int) {
	for plane := range slices.Chunk(values, m.positions()) {
		if channels = append(channels, plane[0]); slices.Min(plane) != slices.Max(plane) {
			return c.Pool(name+"-input", values, m.Channels)
		}
	}
	return channels
}

// repeatEach returns each element n times.
func repeatEach[T any](list []T, n int) []T {
	repeated := make([]T, 0, n*len(list))
	for _, v := range list {
		for range n {
			repeated = append(repeated, v)
		}
	}
	return repeated
}

// marked returns, for each channel, whether any of its values is marked.
func (m Image) marked(values []bool) []bool {
	return lists.Map(slices.Collect(slices.Chunk(values, m.positions())), func(plane []bool) bool { return slices.Contains(plane, true) })
}

// mark marks all values of the marked channels.
func (m Image) mark(values, channels []bool) {
	for _, channel := range lists.Marked(channels) {
		keepAll(values[channel*m.positions():][:m.positions()])
	}
}

// tieChannels marks in both images the whole of each channel that has a mark in either.
func tieChannels(a, b Image, inA, inB []bool) {
	channels := a.marked(inA)
	tie(channels, b.marked(inB))
	a.mark(inA, channels)
	b.mark(inB, channels)
}

// channelsOf returns the channels that an ascending list of values fills.
func (m Image) channelsOf(values []int) []int {
	return slices.Compact(lists.Map(values, func(i int) int { return i / m.positions() }))
}

// A Window says which part of an image each output of a convolution or a pool looks at. Each pair
// is for the height and the width. A Stride or Dilation of 0 is 1, except that a pool's Stride is its Size.
type Window struct {
	Size     [2]int `json:"size"`
	Stride   [2]int `json:"stride"`
	Dilation [2]int `json:"dilation"`
	// Padding counts the rows and columns that are added at the top, left, bottom and right.
	Padding [4]int `json:"padding"`
}

// Square returns the window with the same numbers for the height and the width.
func Square(size, stride, padding int) Window {
	return Window{Size: [2]int{size, size}, Stride: [2]int{stride, stride}, Padding: [4]int{padding, padding, padding, padding}}
}

// A planar layer works on images in the kernels' layout for them, so it runs in a pipeline.
type planar interface {
	Layer
	planes() (in, out Image)
	newPlanarPass() planarPass
}

// A planarPass computes all its gradients at once.
type planarPass interface {
	pass
	// backward fills in a gradient for each of the layer's Params and, unless it is nil, dx.
	backward(s *scope, grads [][]float32, dx, dy, y, x []lanes)
}
