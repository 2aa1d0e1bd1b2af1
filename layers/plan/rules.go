package plan

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// dropIdentity takes out dropout, and activations that change nothing.
func dropIdentity(_ *Editor, n *ops.Node) *ops.Value {
	unary, isUnary := n.Op.(ops.Unary)
	if _, isDropout := n.Op.(ops.Dropout); isDropout || isUnary && unary.Activation.IsIdentity() {
		return n.In[0]
	}
	return nil
}

// joinReshapes makes one reshape of several in a row, or none if they end in the shape that they began with.
func joinReshapes(e *Editor, n *ops.Node) *ops.Value {
	op, ok := n.Op.(ops.Reshape)
	if !ok {
		return nil
	}
	x := n.In[0]
	if x.From != nil {
		if _, isReshape := x.From.Op.(ops.Reshape); isReshape {
			x = x.From.In[0]
			e.reads[x]++
		}
	}
	if x.Equal(n.Out[0].Type) {
		return x
	}
	return e.Add(op, x)
}

// A standard is the function (x - center) × factor + shift, with numbers for each place along an axis.
type standard struct{ centers, factors, shifts []float32 }

// newStandard takes three optional constants of some length.
func newStandard(length int, centers, factors, shifts *ops.Value) standard {
	valuesOr := func(v *ops.Value, otherwise float32) []float32 {
		if v == nil {
			return slices.Repeat([]float32{otherwise}, length)
		}
		return slices.Clone(v.Tensor().Floats)
	}
	return standard{valuesOr(centers, 0), valuesOr(factors, 1), valuesOr(shifts, 0)}
}

// along returns the function with numbers for each element from some axis on, given those for the places along it.
func (s standard) along(x *ops.Value, axis int) standard {
	_, inner := splitAt(x, axis)
	inner /= x.Dims[axis].Length
	spread := func(values []float32) []float32 { return lists.RepeatEach(values, inner) }
	return standard{spread(s.centers), spread(s.factors), spread(s.shifts)}
}

// splitAt returns the lengths of a value's fixed axes before some axis, and the number of elements from that one on.
func splitAt(x *ops.Value, axis int) (leading []int, width int) {
	shape := x.Fixed()
	at := axis - (len(x.Dims) - len(shape))
	return slices.Clip(shape[:at]), lists.Product(shape[at:])
}

// standardOf returns the constant part of a normalization. For that of a layer, it is only the gain and the bias.
func standardOf(op ops.Norm, n *ops.Node) standard {
	length := n.In[0].Dims[op.Axis].Length
	s := newStandard(length, n.In[ops.NormMean], n.In[ops.NormGain], n.In[ops.NormBias])
	for i, variance := range n.In[ops.NormVariance].Tensor().Floats {
		s.factors[i] *= float32(op.Factor(float64(variance)))
	}
	return s
}

func (s standard) centering() affine {
	negated := lists.Map(s.centers, func(center float32) float32 { return -center })
	return diagonal(slices.Repeat([]float32{1}, len(negated)), negated)
}

func (s standard) scaling() affine { return diagonal(s.factors, s.shifts) }

// foldNormIntoConv puts the batch normalization of a convolution's channels into its filters.
func foldNormIntoConv(e *Editor, n *ops.Node) *ops.Value {
	norm, ok := n.Op.(ops.Norm)
	if !ok || norm.Axis != n.In[0].ChannelAxis() || n.In[ops.NormMean] == nil {
		return nil
	}
	source, conv, ok := SoleSource[ops.Conv](e, n.In[0])
	if !ok || !conv.Activation.IsIdentity() || !isAffine(source) {
		return nil
	}
	s := standardOf(norm, n)
	conv.Activation = norm.Activation
	return e.addAffine(conv, source.In[0], s.scaling().after(s.centering().after(affineOf(source))))
}

// lowerNorm turns the constant part of a normalization into linear functions, which can merge with their neighbors.
func lowerNorm(e *Editor, n *ops.Node) *ops.Value {
	norm, ok := n.Op.(ops.Norm)
	if !ok {
		return nil
	}
	x, s := n.In[0], standardOf(norm, n).along(n.In[0], norm.Axis)
	if n.In[ops.NormMean] != nil {
		return e.addAlong(x, norm.Axis, norm.Activation, s.centering(), s.scaling())
	}
	bare := e.Add(ops.Norm{Axis: norm.Axis, Epsilon: norm.Epsilon}, x, nil, nil, nil, nil)
	return e.addAlong(bare, norm.Axis, norm.Activation, s.scaling())
}

// lowerScale turns a scaling into linear functions, which can merge with their neighbors.
func lowerScale(e *Editor, n *ops.Node) *ops.Value {
	if _, ok := n.Op.(ops.Scale); !ok {
		return nil
	}
	x, last := n.In[0], n.In[0].LastAxis()
	s := newStandard(x.Dims[last].Length, n.In[ops.ScaleCenter], n.In[ops.ScaleFactor], n.In[ops.ScaleShift])
	if n.In[ops.ScaleCenter] == nil {
		return e.addAlong(x, last, "", s.scaling())
	}
	return e.addAlong(x, last, "", s.centering(), s.scaling())
}

// leastLowered is the width from which a selection or a scaling runs on the sparse kernels. The dense ones multiply the
// absent edges too, so an infinity would spoil its neighbors.
const leastLowered = 3

// lowerGather turns a selection from flat samples into a linear function, which can merge with its neighbors.
func lowerGather(e *Editor, n *ops.Node) *ops.Value {
	x := n.In[0]
	if _, ok := n.Op.(ops.Gather); !ok || !x.IsFlat() || x.Width() < leastLowered {
		return nil
	}
	return e.addAffine(ops.Linear{}, x, selection(n.In[1].Tensor().Ints, x.RowWidth()))
}

// lowerBinary turns arithmetic with a constant into a linear function, which can merge with its neighbors. It leaves
// a constant that varies along several axes, as the positions of tokens do.
func lowerBinary(e *Editor, n *ops.Node) *ops.Value {
	op, ok := n.Op.(ops.Binary)
	if !ok || n.In[1].IsComputed() || n.In[0].Elem != ops.Float32 || !n.In[0].Equal(n.Out[0].Type) {
		return nil
	}
	x, constant := n.In[0], n.In[1].Tensor()
	axis, constants := x.LastAxis(), slices.Repeat(constant.Floats[:1], x.RowWidth())
	if len(constant.Floats) > 1 {
		own := slices.Index(constant.Shape, len(constant.Floats))
		if own < 0 {
			return nil
		}
		axis = len(x.Dims) - len(constant.Shape) + own
		constants = standard{centers: constant.Floats}.along(x, axis).centers
	}
	if len(constants) < leastLowered || check.NonFinite(constants) >= 0 {
		return nil
	}
	switch op.Operator {
	case ops.Add:
		return e.addAlong(x, axis, "", diagonal(slices.Repeat([]float32{1}, len(constants)), constants))
	case ops.Subtract:
		return e.addAlong(x, axis, "", standard{centers: constants}.centering())
	case ops.Multiply:
		return e.addAlong(x, axis, "", diagonal(constants, make([]float32, len(constants))))
	}
	return nil
}

// addAlong applies some diagonal functions and an activation to the elements from some axis on. The axes before it
// stay as they are, so the functions do not grow with them.
func (e *Editor) addAlong(x *ops.Value, axis int, a ops.Activation, functions ...affine) *ops.Value {
	if x == nil {
		return nil
	}
	leading, width := splitAt(x, axis)
	y := e.Reshape(x, append(leading, width)...)
	for _, f := range functions {
		y = e.addAffine(ops.Linear{}, y, f)
	}
	return e.Reshape(e.Activate(y, a), x.Fixed()...)
}

// mergeLinears makes one linear function of two in a row, unless that has more edges than both, or loses digits.
func mergeLinears(e *Editor, n *ops.Node) *ops.Value {
	op, ok := n.Op.(ops.Linear)
	if !ok || !isAffine(n) {
		return nil
	}
	source, before, ok := SoleSource[ops.Linear](e, n.In[0])
	if !ok || !before.Activation.IsIdentity() || !isAffine(source) {
		return nil
	}
	first, second := affineOf(source), affineOf(n)
	if second.edgesAfter(first) > len(first.weights)+len(second.weights) || !keepsDigits(first, second) || !keepsLevels(first, second) {
		return nil
	}
	if t := n.In[ops.Weights].Tensor(); t.Quantizer != nil { // whose rounded weights take the first one's bias
		second.weights = t.WithIntegers(t.Integers()).Floats
	}
	return e.addAffine(op, source.In[0], second.after(first))
}

// keepsLevels reports whether two functions still round the same values once they have merged. That holds if the other
// one only scales and shifts.
func keepsLevels(first, second affine) bool {
	onlyScales := func(f affine) bool {
		return f.quantizer == nil && f.isDiagonal() && len(f.weights) == len(f.bias) && len(f.bias) == f.columns && !slices.Contains(f.weights, 0)
	}
	return (first.quantizer == nil || onlyScales(second)) && (second.quantizer == nil || onlyScales(first))
}

// The limits within which merging a scaling into weights costs no more than five of the 24 bits, and overflows nothing.
const (
	maxDeviations = 32 // of a center from zero
	maxFactor     = 1e12
)

// keepsDigits reports whether two functions may merge. A shift that is large beside what follows must be subtracted
// first, as from a column of years.
func keepsDigits(first, second affine) bool {
	isExtreme := func(factor float32) bool {
		size := math.Abs(float64(factor))
		return size != 0 && max(size, 1/size) > maxFactor
	}
	for _, f := range []affine{first, second} {
		if f.isDiagonal() && slices.ContainsFunc(f.weights, isExtreme) {
			return false
		}
	}
	if !first.isDiagonal() {
		return true
	}
	for i, source := range second.sources {
		if math.Abs(float64(second.weights[i])*float64(first.bias[source])) > maxDeviations {
			return false
		}
	}
	return true
}

// fuseSum lets a convolution add the value that its result is summed with.
func fuseSum(e *Editor, n *ops.Node) *ops.Value {
	if op, ok := n.Op.(ops.Binary); !ok || op.Operator != ops.Add || !n.In[0].Equal(n.In[1].Type) {
		return nil
	}
	for i, x := range n.In {
		source, conv, ok := SoleSource[ops.Conv](e, x)
		if other := n.In[1-i]; ok && conv.Activation.IsIdentity() && conv.Groups <= 1 && other.IsComputed() {
			return e.Add(ops.ConvSum{Conv: conv}, append(slices.Clone(source.In), other)...)
		}
	}
	return nil
}

// FuseActivation lets a linear function, a convolution or a batch normalization apply the activation that follows it.
func FuseActivation(e *Editor, n *ops.Node) *ops.Value {
	op, ok := n.Op.(ops.Unary)
	if !ok {
		return nil
	}
	if source, linear, ok := SoleSource[ops.Linear](e, n.In[0]); ok && linear.Activation.IsIdentity() {
		linear.Activation = op.Activation
		return e.Add(linear, source.In...)
	}
	if source, conv, ok := SoleSource[ops.Conv](e, n.In[0]); ok && conv.Activation.IsIdentity() {
		conv.Activation = op.Activation
		return e.Add(conv, source.In...)
	}
	if source, sum, ok := SoleSource[ops.ConvSum](e, n.In[0]); ok && sum.Conv.Activation.IsIdentity() {
		sum.Conv.Activation = op.Activation
		return e.Add(sum, source.In...)
	}
	if source, norm, ok := SoleSource[ops.Norm](e, n.In[0]); ok && source.MixesSamples() && norm.Activation.IsIdentity() {
		norm.Activation = op.Activation
		return e.Add(norm, source.In...)
	}
	return nil
}
