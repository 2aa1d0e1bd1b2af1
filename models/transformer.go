package models

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Transformer is the size of one. Each block is self-attention and then a perceptron with one hidden layer. Each of
// the two follows a layer normalization, and is added to what went into that. Another normalization ends the blocks.
type Transformer struct {
	// Width is the number of values in a token, which Heads must divide.
	Width, Heads int
	Blocks       int
	// Hidden is the number of neurons in each perceptron. They apply GELU by default.
	Hidden int
}

// ViT returns a vision transformer (Dosovitskiy et al. 2021) of width 192, with 6 blocks, 3 heads and 768 hidden neurons.
func ViT(c Config) (*layers.Network, error) {
	return Transformer{Width: 192, Heads: 3, Blocks: 6, Hidden: 768}.ViT(c)
}

// GPT returns a model of text of width 128, with 4 blocks, 4 heads and 512 hidden neurons.
func GPT(c Config) (*layers.Network, error) {
	return Transformer{Width: 128, Heads: 4, Blocks: 4, Hidden: 512}.GPT(c)
}

// patchesAlong is the number of a ViT's patches along the longer side of an image, at most.
const patchesAlong = 8

// ViT returns a classifier of images. Its tokens are square patches, so small that at most 8 span the longer side: 4 × 4
// pixels in 28 × 28 and in 32 × 32. Zeros fill up the last ones. The head reads the mean of the tokens.
func (t Transformer) ViT(c Config) (*layers.Network, error) {
	image, err := c.image()
	if err != nil {
		return nil, fmt.Errorf("vit: %w", err)
	}
	side := (max(image.Height, image.Width) + patchesAlong - 1) / patchesAlong
	pixels, each := patchesOf(image, side), image.Channels*side*side
	return t.build("vit", c, len(pixels)/each, func(s *stack) {
		s.add(layers.NewSelect("cut", image.Size(), pixels))
		s.eachToken("embedding", func() { s.linear("patches", each, t.Width, layers.Linear) })
		s.blocks(false)
		s.mean()
		s.linear("output", t.Width, c.outputs(), layers.Linear)
	})
}

// patchesOf returns the pixels of one patch after another, each in the order of a filter. It has -1 beyond the image.
func patchesOf(m layers.Image, side int) (pixels []int) {
	for top := 0; top < m.Height; top += side {
		for left := 0; left < m.Width; left += side {
			for place := range m.Channels * side * side {
				channel, y, x := place/side/side, top+place/side%side, left+place%side
				pixel := -1
				if y < m.Height && x < m.Width {
					pixel = (channel*m.Height+y)*m.Width + x
				}
				pixels = append(pixels, pixel)
			}
		}
	}
	return pixels
}

// GPT returns a model that predicts each next token from those before it (Radford et al. 2019). The config's Inputs are
// the tokens of a window, 64 by default, and its Outputs the ids that there are, 65 by default.
func (t Transformer) GPT(c Config) (*layers.Network, error) {
	ids := cmp.Or(c.Outputs, 65)
	net, err := t.build("gpt", c, cmp.Or(c.Inputs, 64), func(s *stack) {
		s.eachToken("embedding", func() {
			s.add(layers.NewEmbedding(layers.Config{Name: "tokens", Inputs: ids, Outputs: t.Width, Seed: c.Seed}))
		})
		s.blocks(true)
		s.eachToken("head", func() { s.linear("output", t.Width, ids, layers.Linear) })
	})
	if err != nil {
		return nil, err
	}
	net.Info.Text = true
	return net, nil
}

// A stack is a chain of layers for some tokens.
type stack struct {
	chain
	size   Transformer
	tokens int
}

// build makes a model with all its edges. It then gets a random wiring of the size of its budget.
func (t Transformer) build(model string, c Config, tokens int, add func(s *stack)) (*layers.Network, error) {
	if !c.isZero() {
		return nil, fmt.Errorf("%s %w", model, errNotRecurrent)
	}
	if min(t.Width, t.Heads, t.Blocks, t.Hidden) < 1 {
		return nil, fmt.Errorf("%s has the size %+v, want 1 or more of each", model, t)
	}
	if err := checkMemory(t.Blocks * t.Width * (4*t.Width + 2*t.Hidden)); err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	c.Activation = cmp.Or(c.Activation, layers.GELU)
	s := &stack{chain{Config: c, foreign: true, thins: c.startsSparse()}, t, tokens}
	add(s)
	return s.network(model)
}

func (s *stack) linear(name string, inputs, outputs int, a layers.Activation) {
	s.add(layers.NewSparse(layers.Config{Name: name, Inputs: inputs, Outputs: outputs, Activation: a, Seed: s.Seed}))
}

// nest replaces the layers that a function adds by one that holds them.
func (s *stack) nest(add func(), hold func(parts ...layers.Layer) (layers.Layer, error)) {
	first := len(s.layers)
	add()
	if s.err == nil {
		whole, err := hold(s.layers[first:]...)
		s.layers = s.layers[:first]
		s.add(whole, err)
	}
}

func (s *stack) eachToken(name string, add func()) {
	s.nest(add, func(parts ...layers.Layer) (layers.Layer, error) {
		return layers.NewEachToken(name, s.tokens, parts...)
	})
}

func (s *stack) normalize(name string) {
	s.eachToken(name+"-tokens", func() { s.add(layers.NewLayerNorm(name, s.size.Width)) })
}

// residual adds a normalization, some layers and dropout, and the sum of their input and their output.
func (s *stack) residual(name string, add func()) {
	branch := func() {
		s.normalize(name + "-norm")
		add()
		s.dropout()
	}
	s.nest(branch, func(parts ...layers.Layer) (layers.Layer, error) { return layers.NewResidual(name+"-sum", parts...) })
}

func (s *stack) blocks(causal bool) {
	t := s.size
	s.add(layers.NewPositions("positions", s.tokens, t.Width, s.Seed))
	s.dropout()
	for i := range t.Blocks {
		attention, mlp := fmt.Sprintf("block%d-attention", i+1), fmt.Sprintf("block%d-mlp", i+1)
		s.residual(attention, func() {
			shape := layers.Attending{Tokens: s.tokens, Heads: t.Heads, Causal: causal}
			s.add(layers.NewAttention(layers.Config{Name: attention, Inputs: t.Width, Seed: s.Seed}, shape))
		})
		s.residual(mlp, func() {
			s.eachToken(mlp, func() {
				s.linear(mlp+".hidden", t.Width, t.Hidden, s.Activation)
				s.linear(mlp+".output", t.Hidden, t.Width, layers.Linear)
			})
		})
	}
	s.normalize("norm")
}

// mean takes the tokens for the pixels of an image, and pools them.
func (s *stack) mean() {
	shape, image := []int{s.tokens, s.size.Width}, layers.Image{Channels: s.size.Width, Height: 1, Width: s.tokens}
	s.add(layers.NewOperation("channels", ops.Whole(shape...).Permuted(1, 0), layers.Operand{Shape: shape}))
	s.add(layers.NewPool("mean", layers.Pooling{Input: image, Average: true}))
}
