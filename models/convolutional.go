package models

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/layers"
)

// LeNet5 returns Caffe's LeNet-5: 20 and 50 filters of 5 × 5, each followed by max pooling, and then 500 neurons.
func LeNet5(c Config) (*layers.Network, error) {
	return convolutional("lenet-5", c, func(t *trunk) {
		for i, filters := range []int{20, 50} {
			t.conv(fmt.Sprint("conv", i+1), filters, layers.Square(5, 1, 0), t.Activation)
			t.halve(fmt.Sprint("pool", i+1))
		}
		t.head(500)
	})
}

// Conv2 returns the network of Frankle and Carbin 2019 with two convolutions of 64 filters of
// 3 × 3, max pooling, and two layers of 256 neurons.
func Conv2(c Config) (*layers.Network, error) { return pairs("conv-2", c, 64) }

// Conv4 is [Conv2] with two more convolutions of 128 filters, and their pooling.
func Conv4(c Config) (*layers.Network, error) { return pairs("conv-4", c, 64, 128) }

// Conv6 is [Conv4] with two more convolutions of 256 filters, and their pooling.
func Conv6(c Config) (*layers.Network, error) { return pairs("conv-6", c, 64, 128, 256) }

func pairs(model string, c Config, widths ...int) (*layers.Network, error) {
	return convolutional(model, c, func(t *trunk) {
		for i, filters := range widths {
			t.conv(fmt.Sprint("conv", 2*i+1), filters, layers.Square(3, 1, 1), t.Activation)
			t.conv(fmt.Sprint("conv", 2*i+2), filters, layers.Square(3, 1, 1), t.Activation)
			t.halve(fmt.Sprint("pool", i+1))
		}
		t.head(256, 256)
	})
}

// ResNet20 returns the network of He et al. 2016 for CIFAR-10: three blocks each of 16, 32 and 64
// channels, with batch normalization. Where the size changes, the shortcut is a 1 × 1 convolution.
func ResNet20(c Config) (*layers.Network, error) {
	return convolutional("resnet-20", c, func(t *trunk) {
		t.normalized("conv1", 16, layers.Square(3, 1, 1), t.Activation)
		for i := range 9 {
			t.block(fmt.Sprint("block", i+1), 16<<(i/3))
		}
		t.pool("pool", layers.Pooling{Average: true})
		t.dropout()
		t.head()
	})
}

// A trunk is a chain that knows the image at its end.
type trunk struct {
	chain
	image layers.Image
}

// convolutional builds a model with all its edges. It then gets a random wiring of the size of its budget.
func convolutional(model string, c Config, build func(t *trunk)) (*layers.Network, error) {
	if !c.isZero() {
		return nil, fmt.Errorf("%s %w", model, errNotRecurrent)
	}
	image, err := c.image()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	c.Activation = cmp.Or(c.Activation, layers.ReLU)
	t := &trunk{chain{Config: c, foreign: true, thins: c.startsSparse()}, image}
	build(t)
	return t.network(model)
}

// image returns the shape of the input.
func (c Config) image() (m layers.Image, err error) {
	first, channelsLast := samples.ChannelsFirst(c.Shape)
	switch s := c.Shape; {
	case s == nil && c.inputs() == 28*28:
		m = layers.Image{Channels: 1, Height: 28, Width: 28}
	case len(s) == 2:
		m = layers.Image{Channels: 1, Height: s[0], Width: s[1]}
	case channelsLast:
		return m, fmt.Errorf("the samples have the shape %v, want the channels first: %v", s, first)
	case len(s) == 3:
		m = layers.Image{Channels: s[0], Height: s[1], Width: s[2]}
	default:
		return m, fmt.Errorf("the samples are %d values in a row, want images: a height and a width, or channels of them", c.inputs())
	}
	if cmp.Or(c.Inputs, m.Size()) != m.Size() {
		return m, fmt.Errorf("there are %d inputs, want the %d of the shape %v", c.Inputs, m.Size(), c.Shape)
	}
	return m, nil
}

func (t *trunk) addConv(c layers.Config, w layers.Window, groups int) {
	c.Seed = t.Seed
	l, err := layers.NewConv(c, layers.Convolution{Input: t.image, Window: w, Groups: groups})
	if t.add(l, err); err == nil {
		t.image = l.Output()
	}
}

func (t *trunk) conv(name string, filters int, w layers.Window, a layers.Activation) {
	t.addConv(layers.Config{Name: name, Outputs: filters, Activation: a}, w, 1)
}

func (t *trunk) normalized(name string, filters int, w layers.Window, a layers.Activation) {
	t.normalizedInGroups(name, filters, 1, w, a)
}

func (t *trunk) normalizedInGroups(name string, filters, groups int, w layers.Window, a layers.Activation) {
	t.addConv(layers.Config{Name: name, Outputs: filters, NoBias: true}, w, groups)
	t.add(layers.NewChannelNorm(name+"-norm", layers.Normalization{Input: t.image, Activation: a}))
}

func (t *trunk) halve(name string) { t.pool(name, layers.Pooling{Window: layers.Square(2, 2, 0)}) }

func (t *trunk) pool(name string, p layers.Pooling) {
	p.Input = t.image
	l, err := layers.NewPool(name, p)
	if t.add(l, err); err == nil {
		t.image = l.Output()
	}
}

// block adds two convolutions and their shortcut. If it widens the image, it halves its sides.
func (t *trunk) block(name string, filters int) {
	stride := filters / t.image.Channels
	main, skip := &trunk{chain{Config: t.Config}, t.image}, &trunk{chain{Config: t.Config}, t.image}
	main.normalized(name+"-conv1", filters, layers.Square(3, stride, 1), t.Activation)
	main.normalized(name+"-conv2", filters, layers.Square(3, 1, 1), layers.Linear)
	if stride > 1 {
		skip.normalized(name+"-shortcut", filters, layers.Square(1, stride, 0), layers.Linear)
	} else {
		skip.add(layers.NewFunction(name+"-shortcut", t.image.Size(), layers.Linear))
	}
	branch, err1 := layers.NewSequence(name+"-branch", main.layers...)
	shortcut, err2 := layers.NewSequence(name+"-skip", skip.layers...)
	if t.err = cmp.Or(t.err, main.err, skip.err, err1, err2); t.err == nil {
		t.image = main.image
		t.add(layers.NewSum(name, branch, shortcut))
		t.add(layers.NewFunction(name+"-activation", t.image.Size(), t.Activation))
	}
}

// head adds feed-forward layers, which are named as in an MLP.
func (t *trunk) head(hidden ...int) {
	inputs := t.image.Size()
	for i, size := range hidden {
		t.add(layers.NewSparse(layers.Config{Name: fmt.Sprint("hidden", i+1), Inputs: inputs, Outputs: size, Activation: t.Activation, Seed: t.Seed}))
		t.dropout()
		inputs = size
	}
	t.add(layers.NewSparse(layers.Config{Name: "output", Inputs: inputs, Outputs: t.outputs(), Seed: t.Seed}))
}
