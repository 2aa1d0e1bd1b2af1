package layers

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers/ops"
)

// This file has the layers of samples that are some tokens, one after another, each with the same number of values.

func init() {
	Register("embedding", NewEmbedding)
	registerWith("each-token", func(c Config, s eachTokenSettings) (*EachToken, error) {
		parts, err := build(s.Layers, c.file)
		if err != nil {
			return nil, err
		}
		return NewEachToken(c.Name, s.Tokens, parts...)
	})
	registerWith("positions", func(c Config, s positionSettings) (*Positions, error) {
		return NewPositions(c.Name, s.Tokens, c.Inputs/max(s.Tokens, 1), c.Seed)
	})
}

// EachToken applies a sequence of layers to each token, with the same weights. They cost by their edges, as ever.
type EachToken struct {
	Base
	tokens int
	each   *Group
}

var (
	_ Composite = (*EachToken)(nil)
	_ Keeper    = (*EachToken)(nil)
)

type eachTokenSettings struct {
	Tokens int           `json:"tokens"`
	Layers []description `json:"layers"`
}

// NewEachToken returns the layer for so many tokens. The layers must be builders that take no sequences, and their
// operations must be [ops.Rowwise].
func NewEachToken(name string, tokens int, layers ...Layer) (*EachToken, error) {
	each, err := NewSequence(name, layers...)
	if err != nil {
		return nil, err
	}
	if err := checkTokens(name, tokens, max(each.Inputs(), each.Outputs())); err != nil {
		return nil, err
	}
	c := Config{Name: name, Inputs: tokens * each.Inputs(), Outputs: tokens * each.Outputs()}
	l := &EachToken{NewBase(c, each.params...), tokens, each}
	if _, err := GraphOf(l); err != nil {
		return nil, err
	}
	return l, nil
}

func checkTokens(name string, tokens, width int) error {
	if min(tokens, width) < 1 || tokens > limit.Width/width {
		return fmt.Errorf("layer %q has %d tokens of %d values, want 1 or more of each, and at most %d values in all",
			name, tokens, width, limit.Width)
	}
	return nil
}

// Tokens returns their number.
func (l *EachToken) Tokens() int { return l.tokens }

// Layers implements [Composite].
func (l *EachToken) Layers() []Layer { return l.each.Layers() }

// With implements [Composite].
func (l *EachToken) With(parts []Layer) (Layer, error) {
	return NewEachToken(l.Name(), l.tokens, parts...)
}

// Apply implements [Layer].
func (l *EachToken) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

func (l *EachToken) settings() any {
	return eachTokenSettings{l.tokens, lists.Map(l.each.parts, describe)}
}

// Build implements [Builder].
func (l *EachToken) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	return l.BuildWith(buildFrom, b, x)
}

// BuildWith implements [Composite]. The function adds the layers to the graph of one token.
func (l *EachToken) BuildWith(build BuildFunc, b *ops.Builder, x *ops.Value) *ops.Value {
	return buildEachToken(build, b, l.each, x)
}

// Keep implements [Keeper]. The layer keeps all its inputs and outputs, and shrinks only between them.
func (l *EachToken) Keep(in, out ops.Marks) {
	in.KeepAll()
	out.KeepAll()
}

// Shrink implements [Shrinker].
func (l *EachToken) Shrink(_, _ []int) (Layer, error) {
	parts, err := shrunkParts(l.each, ops.Marks.KeepAll)
	if err != nil {
		return nil, err
	}
	return l.With(parts)
}

// buildEachToken applies a layer to each token of x.
func buildEachToken(build BuildFunc, b *ops.Builder, l Layer, x *ops.Value) *ops.Value {
	g, err := graphOf(l, func(b *ops.Builder, token *ops.Value) *ops.Value { return build(b, l, token) })
	if !b.OK(err) {
		return nil
	}
	return b.EachRow(g, b.Reshape(x, x.Width()/l.Inputs(), l.Inputs()))
}

// An Embedding gives each id some values to learn. Its one input is a whole number from 0, and any other is an error.
// [NewEachToken] applies it to each id of a sample.
//
// It is a [Sparse] layer for one-hot inputs: its wiring has a source for each id, and a target for each value.
type Embedding struct{ *Synapses }

// NewEmbedding returns an initialized layer for c.Inputs ids, with c.Outputs values for each. Without a Budget or Wiring
// its table is full. It has no bias and no activation.
func NewEmbedding(c Config) (*Embedding, error) {
	if !ops.Activation(c.Activation).IsIdentity() {
		return nil, fmt.Errorf("layer %q has the activation %s, want none in an embedding", c.Name, c.Activation)
	}
	c.NoBias = true
	s, err := newSynapses(c, Linear)
	if err != nil {
		return nil, err
	}
	l := &Embedding{s}
	return l, initializeAlone(l, c, s)
}

// Inputs implements [Layer]. It is 1.
func (l *Embedding) Inputs() int { return 1 }

// Outputs implements [Layer].
func (l *Embedding) Outputs() int { return l.wiring.Targets() }

// Apply implements [Layer].
func (l *Embedding) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder].
func (l *Embedding) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	return b.Add(ops.Embed{}, b.Flatten(x), l.weights.Value())
}

// Positions adds to each token the values that it learns for that place. They are a bias, and so never pruned.
type Positions struct {
	Base
	tokens int
}

type positionSettings struct {
	Tokens int `json:"tokens"`
}

// positionDeviation is that of the starting values, as in GPT-2 and ViT.
const positionDeviation = 0.02

// NewPositions returns the layer for so many tokens of some width. The seed and the name decide its starting values.
func NewPositions(name string, tokens, width int, randomSeed uint64) (*Positions, error) {
	if err := checkTokens(name, tokens, width); err != nil {
		return nil, err
	}
	shifts, rng := NewParam(name+".bias", Bias, tokens, width), seed.Stream(randomSeed, "init/"+name)
	for i := range shifts.values {
		shifts.values[i] = positionDeviation * float32(rng.NormFloat64())
	}
	c := Config{Name: name, Inputs: tokens * width, Outputs: tokens * width, Seed: randomSeed}
	return &Positions{NewBase(c, shifts), tokens}, checkName(name)
}

// Apply implements [Layer].
func (l *Positions) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

func (l *Positions) settings() any { return positionSettings{l.tokens} }

// Build implements [Builder].
func (l *Positions) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	return b.Add(ops.Binary{Operator: ops.Add}, b.Reshape(x, l.tokens, l.Inputs()/l.tokens), l.params[0].Value())
}
