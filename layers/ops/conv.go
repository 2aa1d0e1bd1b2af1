package ops

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

func init() { Register[Conv]("conv") }

// A Window says which values of an image each output looks at.
type Window = kernel.Window

// Conv convolves images, whose last axes are [channels, height, width]. Its inputs are those, the weights, and an
// optional bias for each filter. The weights have a row for each filter, and a column for each tap in each
// channel of the filter's group.
type Conv struct {
	Window
	// Groups is the number of parts into which both channels and filters are divided, or 0 for one.
	Groups     int        `json:"groups,omitempty"`
	Activation Activation `json:"activation,omitempty"`
}

// imageOf returns the last three axes of a shape.
func imageOf(shape []int) kernel.Image {
	shape = shape[len(shape)-3:]
	return kernel.Image{Channels: shape[0], Height: shape[1], Width: shape[2]}
}

// withImage returns a type with other last three axes.
func (t Type) withImage(m kernel.Image) Type {
	return t.WithFixed(append(t.Fixed()[:t.ChannelAxis()-1], m.Channels, m.Height, m.Width)...)
}

// images returns the number in a sample.
func (t Type) images() int { return t.Width() / t.Image().Size() }

// geometry returns that of the convolution of an image of some shape with so many filters.
func (op Conv) geometry(shape []int, filters int) (kernel.Convolution, error) {
	return kernel.NewConvolution(imageOf(shape), op.Window, op.Groups, filters)
}

func (op Conv) geometryOf(n *Node) kernel.Convolution {
	c, _ := op.geometry(n.In[0].Fixed(), n.Out[0].Image().Channels) // which Infer has accepted
	return c
}

// Infer implements [Op].
func (op Conv) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, 3); err != nil {
		return nil, err
	}
	filters, places, err := wantMatrix(in[Weights])
	err = cmp.Or(err, wantImages(in[0]), wantOptional("bias", in[Bias], filters), op.Activation.check())
	if err != nil {
		return nil, err
	}
	c, err := op.geometry(in[0].Fixed(), filters)
	if err != nil {
		return nil, err
	}
	if places != c.Places() {
		return nil, fmt.Errorf("a filter has %d places, want %d for its window and channels", places, c.Places())
	}
	return []Type{in[0].withImage(c.Out)}, nil
}

// Eval implements [Op].
func (op Conv) Eval(out, in []Tensor) {
	c, _ := op.geometry(in[0].Shape[1:], in[Weights].Shape[0]) // which Infer has accepted
	input, weights := rounded(in[0], in[Weights], c.In.Height*c.In.Width)
	taps, pixels, bias := c.Size[0]*c.Size[1], c.Out.Height*c.Out.Width, in[Bias]
	sums := make([]float64, c.Out.Size())
	for image := range len(in[0].Floats) / c.In.Size() {
		x, y := input.Floats[image*c.In.Size():], out[0].Floats[image*c.Out.Size():]
		clear(sums)
		weights.EachWeight(func(filter, place int, weight float32) {
			group := filter / (c.Out.Channels / c.Groups)
			channel, tap := group*(c.In.Channels/c.Groups)+place/taps, place%taps
			for pixel := range pixels {
				row := c.Place(0, pixel/c.Out.Width, tap/c.Size[1])
				column := c.Place(1, pixel%c.Out.Width, tap%c.Size[1])
				if i, isInside := indexIn(c.In, channel, row, column); isInside {
					sums[filter*pixels+pixel] += float64(weight) * float64(x[i])
				}
			}
		})
		for i, sum := range sums {
			y[i] = float32(sum + float64(bias.at(i/pixels, 0)))
		}
	}
	op.Activation.eval(out[0].Floats)
}

// indexIn returns where a pixel of a channel lies in an image, unless it lies in the padding.
func indexIn(m kernel.Image, channel, row, column int) (i int, isInside bool) {
	isInside = 0 <= row && row < m.Height && 0 <= column && column < m.Width
	return (channel*m.Height+row)*m.Width + column, isInside
}

// Place implements [Placer]. It makes a neuron of each channel.
func (op Conv) Place(p *Placing) [][]int {
	weights, c := p.Node.In[Weights], op.geometryOf(p.Node)
	if !p.Shows(weights) {
		return p.MixAll()
	}
	sources := lists.RepeatEach(p.channels(), c.Size[0]*c.Size[1])
	l := p.Join(weights, sources, p.AddNeurons(c.Out.Channels), op.Activation)
	l.Kernel, l.Positions = c.Size, p.Node.Out[0].Width()/c.Out.Channels
	return [][]int{p.inImages(l.Targets)}
}

// Need implements [Narrower]. It keeps whole channels, and with groups or several images all of them.
func (op Conv) Need(n *Node, in, out []Marks) {
	c := op.geometryOf(n)
	if c.Groups > 1 || n.In[0].images() > 1 {
		keepAll(in, out)
		return
	}
	filters, places := out[0].channels(c.Out.Channels), make(Marks, c.Places())
	out[0].keepChannels(filters)
	places.keepSources(n.In[Weights].Tensor(), filters)
	in[0].tieChannels(places, c.In.Channels)
}
