package kernel

import "math"

// An Activation is a function applied to each neuron's sum.
type Activation int

// The activations.
const (
	Identity Activation = iota
	ReLU
	Tanh
	Sigmoid
	CappedReLU
)

// Cap is the largest output of CappedReLU.
const Cap = 1e9

var noCap = float32(math.Inf(1))

// Apply applies the activation in place. NaN stays NaN.
func (a Activation) Apply(x []Lanes) {
	switch a {
	case ReLU:
		active.relu(x, noCap)
	case CappedReLU:
		active.relu(x, Cap)
	case Tanh:
		active.tanh(x)
	case Sigmoid:
		active.sigmoid(x)
	}
}

// Backward sets dz to the gradient before the activation, given its output y
// and the gradient dy after it. dz may be dy.
func (a Activation) Backward(dz, dy, y []Lanes) {
	require(len(dz) == len(dy) && len(dz) == len(y), "an activation's operands differ in length")
	switch a {
	case ReLU:
		active.reluGrad(dz, dy, y, noCap)
	case CappedReLU:
		active.reluGrad(dz, dy, y, Cap)
	case Tanh:
		active.tanhGrad(dz, dy, y)
	case Sigmoid:
		active.sigmoidGrad(dz, dy, y)
	default:
		copy(dz, dy)
	}
}

// Exp replaces each value by its exponential, after clamping it to ±87.
func Exp(x []Lanes) { active.exp(x) }
