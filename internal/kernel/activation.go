package kernel

import (
	"fmt"
	"math"
	"sync"
)

// An Activation is a function applied to each neuron's sum.
type Activation int

// The activations.
const (
	Identity Activation = iota
	ReLU
	Tanh
	Sigmoid
	CappedReLU
	LeakyReLU
)

// activations has, by name, the part of each activation that Apply does. [GELU] does the rest of "gelu".
var activations = map[string]Activation{
	"linear": Identity, "relu": ReLU, "tanh": Tanh, "sigmoid": Sigmoid, "capped-relu": CappedReLU, "leaky-relu": LeakyReLU, "gelu": Identity,
}

// ActivationNamed returns the activation that a model file names.
func ActivationNamed(name string) (Activation, error) {
	a, ok := activations[name]
	if !ok {
		return 0, fmt.Errorf("the activation is %q, want linear, relu, leaky-relu, gelu, tanh, sigmoid or capped-relu", name)
	}
	return a, nil
}

// Leak is the slope of LeakyReLU below zero.
const Leak = 0.01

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
	case LeakyReLU:
		leak(Floats(x), Floats(x), Floats(x))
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
	case LeakyReLU:
		leak(Floats(dz), Floats(dy), Floats(y))
	default:
		copy(dz, dy)
	}
}

// Exp replaces each value by its exponential, after clamping it to ±87.
func Exp(x []Lanes) { active.exp(x) }

var spareLanes = sync.Pool{New: func() any { return new([1]Lanes) }}

// ExpOf is [Exp] for any number of values.
func ExpOf(x []float32) {
	rest, last := x[len(x)-len(x)%Width:], spareLanes.Get().(*[1]Lanes)
	copy(last[0][:], rest)
	Exp(AsLanes(x))
	Exp(last[:])
	copy(rest, last[0][:])
	spareLanes.Put(last)
}

// Scale is [Image.Affine] for a tile, with factors for each neuron, or one set for all.
func Scale(y, x []Lanes, k []Factors) {
	if len(y) > 0 {
		active.affine.unary(len(y), Width/Depth(), k, view{Floats(y), Width, Depth()}, view{Floats(x), Width, Depth()})
	}
}

// Highest returns the largest value of each lane.
func Highest(tile []Lanes) *Lanes {
	top := tile[0]
	active.greatest.unary(len(tile), Width/Depth(), unchanged, view{top[:], 0, Depth()}, view{Floats(tile), Width, Depth()})
	return &top
}

// leak sets dst to x where the gate is above zero, and to Leak times x elsewhere.
func leak(dst, x, gates []float32) {
	slopes := [2]float32{Leak, 1}
	for i, gate := range gates {
		dst[i] = x[i] * slopes[uint64(-int64(int32(math.Float32bits(gate))))>>63] // without a branch, which would be a guess
	}
}

// GELU replaces each z by z Φ(z), and sets slopes to the derivative. Φ, the normal distribution
// function, is within 1e-7: formula 26.2.17 of Abramowitz and Stegun.
func GELU(z, slopes []Lanes) {
	const p, b1, b2, b3, b4, b5 = 0.2316419, 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429
	const sign = 1 << 31
	values, bell := Floats(z), Floats(slopes)
	for i, v := range values {
		bell[i] = -v * v / 2
	}
	Exp(slopes)
	for i, v := range values {
		bits, density := math.Float32bits(v), flush(bell[i]*(1/(math.Sqrt2*math.SqrtPi)))
		t := 1 / (1 + p*math.Float32frombits(bits&^sign))
		tail := density * t * (b1 + t*(b2+t*(b3+t*(b4+t*b5))))
		phi := [2]float32{1 - tail, tail}[bits>>31]
		values[i], bell[i] = v*phi, phi+v*density
	}
}
