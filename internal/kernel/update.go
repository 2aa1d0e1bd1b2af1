package kernel

import "math"

// coefficients are the scalars of an update, as the assembly reads them.
type coefficients = [9]float32

const (
	coefScale       = iota // of the gradient
	coefL2                 // of the weight, added to the gradient
	coefRate               // of the step
	coefMomentum           // of the old first moment
	coefFresh              // of the gradient: in Adam's first moment, in SGD's step
	coefDecay              // of the old second moment
	coefFreshSquare        // of the squared gradient in the second moment
	coefEpsilon            // added to the second moment's root
	coefKeep               // of the weight in Adam, of the velocity in SGD's step
)

// An Update holds the settings of one optimizer step. The formulas are PyTorch's.
type Update struct {
	Rate     float64
	Scale    float64 // multiplies the gradient
	L2       float64 // adds this multiple of the weight to the scaled gradient
	Shrink   float64 // Adam: decoupled weight decay
	Momentum float64 // SGD's momentum, Adam's β1
	Decay    float64 // RMSProp's α, Adam's β2
	Epsilon  float64
	Nesterov bool
	Step     int // Adam: the number of this step, from 1
}

type rule int

const (
	sgdRule rule = iota
	rmsPropRule
	adamRule
)

// A Stepper applies one prepared [Update] to any number of slices.
type Stepper struct {
	rule rule
	c    coefficients
}

func (u Update) stepper(r rule) *Stepper {
	return &Stepper{r, coefficients{
		coefScale: float32(u.Scale), coefL2: float32(u.L2), coefRate: float32(u.Rate),
		coefMomentum: float32(u.Momentum), coefFresh: float32(1 - u.Momentum),
		coefDecay: float32(u.Decay), coefFreshSquare: float32(1 - u.Decay),
		coefEpsilon: float32(u.Epsilon), coefKeep: float32(1 - u.Rate*u.Shrink),
	}}
}

// SGD returns the step of gradient descent. Its one moment is the velocity.
func (u Update) SGD() *Stepper {
	s := u.stepper(sgdRule)
	s.c[coefKeep], s.c[coefFresh] = 1, 0
	if u.Nesterov {
		s.c[coefKeep], s.c[coefFresh] = float32(u.Momentum), 1
	}
	return s
}

// RMSProp returns the step of RMSProp. Its one moment is the mean square.
func (u Update) RMSProp() *Stepper { return u.stepper(rmsPropRule) }

// Adam returns the step of Adam. Its moments are the mean and the mean square.
func (u Update) Adam() *Stepper {
	s := u.stepper(adamRule)
	// Both bias corrections fold into the rate and epsilon.
	first := 1 - math.Pow(u.Momentum, float64(u.Step))
	second := math.Sqrt(1 - math.Pow(u.Decay, float64(u.Step)))
	s.c[coefRate], s.c[coefEpsilon] = float32(u.Rate*second/first), float32(u.Epsilon*second)
	return s
}

// Apply updates w[from:to] and its moments from the gradient g.
func (s *Stepper) Apply(w, g []float32, moments [][]float32, from, to int) {
	whole := to - (to-from)%Width
	s.on(active, w, g, moments, from, whole)
	s.on(&plain, w, g, moments, whole, to)
}

func (s *Stepper) on(p *path, w, g []float32, moments [][]float32, from, to int) {
	switch w, g, first := w[from:to], g[from:to], moments[0][from:to]; s.rule {
	case sgdRule:
		p.learning().sgd(w, g, first, &s.c)
	case rmsPropRule:
		p.learning().rmsProp(w, g, first, &s.c)
	case adamRule:
		p.learning().adam(w, g, first, moments[1][from:to], &s.c)
	}
}

// Add sets dst to a + b. dst may be either of them.
func Add(dst, a, b []float32) {
	require(len(dst) == len(a) && len(dst) == len(b), "a sum's operands differ in length")
	whole := len(dst) - len(dst)%Width
	active.add(dst[:whole], a[:whole], b[:whole])
	addPlain(dst[whole:], a[whole:], b[whole:])
}

// SumSquares returns the sum of the squares of x.
func SumSquares(x []float32) (sum float64) {
	var sums Lanes
	whole := len(x) - len(x)%Width
	active.learning().sumSquares(&sums, x[:whole])
	sumSquaresPlain(&sums, x[whole:])
	for _, s := range sums {
		sum += float64(s)
	}
	return sum
}
