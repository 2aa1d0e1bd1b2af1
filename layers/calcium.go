package layers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	Register("calcium", func(c Config) (*Calcium, error) { return NewCalcium(c.Name, c.Inputs, 0) })
}

// What a [Calcium] layer starts with: a time constant in frames, and a gain that takes the usual rates to a deviation near 1.
const (
	DefaultCalciumTime = 4
	calciumGain        = 4
)

// Calcium turns the rates h of some neurons into the traces that an indicator shows of them:
//
//	τ c' = -c + h,   y = gain × c + offset
//
// All neurons share the time constant τ. Each has an offset, and a gain that cannot turn negative, so a trace
// rises with its own neuron. The layer takes sequences, and c starts at 0.
type Calcium struct {
	Base
	logTau, offset *Param
	// excess has an e for each neuron, whose gain is (1 + e)² times the first one. So weight decay draws it to that, and not to 0.
	excess  *Param
	noEdges *graph.Wiring
}

// NewCalcium returns the layer for so many neurons. A time constant of 0 stands for [DefaultCalciumTime].
func NewCalcium(name string, neurons int, timeConstant float64) (*Calcium, error) {
	if _, err := newElementwise(name, neurons); err != nil {
		return nil, err
	}
	noEdges, err := graph.NewWiring(neurons, neurons, nil)
	if err = cmp.Or(err, check.NotNegative("the time constant", timeConstant)); err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	l := &Calcium{
		logTau: NewParam(name+".log_tau", Logarithm, 1), excess: NewParam(name+".gain_excess", Logarithm, neurons),
		offset: NewParam(name+".offset", Bias, neurons), noEdges: noEdges,
	}
	l.Base = NewBase(Config{Name: name, Inputs: neurons, Outputs: neurons}, l.logTau, l.excess, l.offset)
	l.logTau.values[0] = float32(math.Log(cmp.Or(timeConstant, DefaultCalciumTime)))
	return l, nil
}

// TimeConstant returns the filter's, in frames.
func (l *Calcium) TimeConstant() float64 { return cell.TimeConstant(l.logTau.values[0]) }

// Gains returns that of each neuron.
func (l *Calcium) Gains() []float32 {
	return lists.Map(l.excess.values, func(e float32) float32 { return calciumGain * (1 + e) * (1 + e) })
}

// TakesSequences implements [Sequential].
func (l *Calcium) TakesSequences() bool { return true }

// Apply implements [Layer].
func (l *Calcium) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder]. The filter is leaky cells without edges.
func (l *Calcium) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if !b.OK(checkSeries(l.Name(), true, x)) {
		return nil
	}
	in := make([]*ops.Value, ops.RecurLogTau+1)
	in[0], in[ops.RecurWeights], in[ops.RecurLogTau] = b.Flatten(x), ops.NewConstant(ops.Sparse(l.noEdges, nil)), l.logTau.Value()
	y := addRecur(b, ops.Recur{Steps: 1, EveryFrame: true, Owner: make([]int, l.Inputs())}, in)
	add, multiply := ops.Binary{Operator: ops.Add}, ops.Binary{Operator: ops.Multiply}
	for range 2 {
		y = b.Add(add, y, b.Add(multiply, y, l.excess.Value()))
	}
	y = b.Add(ops.Scale{}, y, nil, ops.NewConstant(ops.Vector(slices.Repeat([]float32{calciumGain}, l.Inputs()))), nil)
	return b.Add(add, y, l.offset.Value())
}
