package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/cell"
)

func init() { Register[Linear]("linear") }

// Linear computes activation(W x + b) along the last axis. Its inputs are x, the weights W of the
// shape [targets, sources], which may be sparse, and an optional bias b.
type Linear struct {
	Activation Activation `json:"activation,omitempty"`
	// Driven lists the targets whose sums each get one element of a fourth input added.
	Driven []int `json:"driven,omitempty"`
}

// The places of the inputs of a [Linear] or a [Conv] after the first.
const (
	Weights = iota + 1
	Bias
	Drive
)

// Infer implements [Op].
func (op Linear) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, Drive+min(len(op.Driven), 1)); err != nil {
		return nil, err
	}
	targets, sources, err := wantMatrix(in[Weights])
	err = cmp.Or(err, wantFloats(in[0]), wantOptional("bias", in[Bias], targets), op.Activation.check())
	if err != nil {
		return nil, err
	}
	last := in[0].LastAxis()
	if got := in[0].Dims[last].Length; got != sources {
		return nil, fmt.Errorf("it takes %d inputs, want the %d values before it", sources, got)
	}
	if want := withLength(in[0], last, len(op.Driven)); len(op.Driven) > 0 && !in[Drive].Equal(want) {
		return nil, fmt.Errorf("the drive is %v, want %v", in[Drive], want)
	}
	return []Type{withLength(in[0], last, targets)}, cell.CheckNeurons("driven", op.Driven, targets)
}

// Eval implements [Op].
func (op Linear) Eval(out, in []Tensor) {
	input, weights := rounded(in[0], in[Weights], 1)
	targets, sources, bias := weights.Shape[0], weights.Shape[1], in[Bias]
	sums := make([]float64, targets)
	for row := range len(in[0].Floats) / sources {
		x, y := input.Floats[row*sources:], out[0].Floats[row*targets:]
		clear(sums)
		weights.EachWeight(func(target, source int, weight float32) {
			sums[target] += float64(weight) * float64(x[source])
		})
		for i, target := range op.Driven {
			sums[target] += float64(in[Drive].Floats[row*len(op.Driven)+i])
		}
		for target, sum := range sums {
			y[target] = float32(sum + float64(bias.at(target, 0)))
		}
	}
	op.Activation.eval(out[0].Floats)
}

// Place implements [Placer]. A channel is one neuron for all rows. A driven neuron is one with the neuron that drives it.
func (op Linear) Place(p *Placing) [][]int {
	weights, y := p.Node.In[Weights], p.Node.Out[0]
	switch {
	case y.Rows() > 1 && len(op.Driven) > 0:
		return p.MixAll()
	case !p.Shows(weights):
		return [][]int{p.mixChannels()}
	}
	sources := p.ofRow(0)
	l := p.Join(weights, sources, p.Driven(y.RowWidth(), op.Driven, Drive), op.Activation)
	if y.Rows() > 1 {
		l.Positions = y.Rows()
	}
	return [][]int{slices.Repeat(l.Targets, y.Rows())}
}

// Need implements [Narrower].
func (op Linear) Need(n *Node, in, out []Marks) {
	if n.In[0].Rows() > 1 {
		keepAll(in, out)
		return
	}
	for i, target := range op.Driven {
		in[Drive][i : i+1].Tie(out[0][target : target+1])
	}
	in[0].keepSources(n.In[Weights].Tensor(), out[0])
}

// biasOf returns a copy of the values of an optional bias.
func biasOf(bias *Value, targets int) []float32 {
	if bias == nil {
		return make([]float32, targets)
	}
	return slices.Clone(bias.Tensor().Floats)
}
