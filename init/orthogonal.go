package initializer

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Orthogonal gives each neuron incoming weights of one length, at right angles to those of the others (Saxe
// et al. 2014). In a layer that widens, that holds for the outgoing weights.
//
// A full layer is exactly orthogonal. A sparse wiring seldom allows that, and cutting a full matrix down to it
// would lose both the lengths and the angles. It gets exact lengths, and angles as near as its edges allow.
type Orthogonal struct {
	// Gain is that length. By default it is 1, and in a feed-forward layer that of the activation,
	// such as √2 for a ReLU.
	Gain float64
	// Sweeps is how often the angles in a sparse wiring are improved, 20 by default.
	Sweeps int
}

const usualSweeps = 20

// Init implements [Initializer].
func (o Orthogonal) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	if err := check.NotNegative("the gain", o.Gain); err != nil {
		return err
	}
	return PerLayer(o.fill).Init(c, budget, rng)
}

func (o Orthogonal) fill(l *graph.Layer, rng *rand.Rand) {
	gain := 1.0
	if a, err := kernel.ActivationNamed(l.Activation); err == nil && l.Steps == 0 {
		gain = a.Gain()
	}
	m := newFrame(l.Wiring, rng)
	if l.Wiring.Len() == l.Wiring.Possible() {
		m.factorize()
	} else {
		m.relax(cmp.Or(o.Sweeps, usualSweeps))
	}
	for i, v := range m.values {
		l.Weights[i] = float32(cmp.Or(o.Gain, gain) * v)
	}
}

// A frame is a layer's weights as vectors, one for each neuron of its narrower side.
type frame struct {
	values        []float64
	vectors, axes [][]entry // by the neurons of that side, and by those of the other
}

// An entry is an edge, and the neuron at its far end.
type entry struct{ edge, other int32 }

func newFrame(w *graph.Wiring, rng *rand.Rand) frame {
	f := frame{make([]float64, w.Len()), make([][]entry, w.Targets()), make([][]entry, w.Sources())}
	for i, e := range w.All() {
		f.values[i] = rng.NormFloat64()
		f.vectors[e.Target] = append(f.vectors[e.Target], entry{int32(i), int32(e.Source)})
		f.axes[e.Source] = append(f.axes[e.Source], entry{int32(i), int32(e.Target)})
	}
	if w.Targets() > w.Sources() {
		f.vectors, f.axes = f.axes, f.vectors
	}
	return f
}

// factorize is the Gram-Schmidt process for a full frame, done twice over so that rounding leaves no trace.
func (f frame) factorize() {
	var done [][]float64
	for _, vector := range f.vectors {
		v := lists.Map(vector, func(e entry) float64 { return f.values[e.edge] })
		for _, earlier := range slices.Repeat(done, 2) {
			floats.AddScaled(v, -floats.Dot(v, earlier), earlier)
		}
		floats.Scale(1/floats.Norm(v, 2), v)
		done = append(done, v)
		for k, e := range vector {
			f.values[e.edge] = v[k]
		}
	}
}

// relax moves each vector in turn away from those that it overlaps, along its own edges.
func (f frame) relax(sweeps int) {
	const rate = 0.4
	for _, vector := range f.vectors {
		f.normalize(vector)
	}
	overlaps := make([]float64, len(f.vectors))
	for range sweeps {
		for own, vector := range f.vectors {
			f.eachShared(vector, func(e, shared entry) { overlaps[shared.other] += f.values[e.edge] * f.values[shared.edge] })
			overlaps[own] = 0
			f.eachShared(vector, func(e, shared entry) { f.values[e.edge] -= rate * overlaps[shared.other] * f.values[shared.edge] })
			f.eachShared(vector, func(_, shared entry) { overlaps[shared.other] = 0 })
			f.normalize(vector)
		}
	}
}

// eachShared calls do with each entry of a vector, and each entry of any vector on the same axis.
func (f frame) eachShared(vector []entry, do func(e, shared entry)) {
	for _, e := range vector {
		for _, shared := range f.axes[e.other] {
			do(e, shared)
		}
	}
}

func (f frame) normalize(vector []entry) {
	length := math.Sqrt(lists.Sum(vector, func(e entry) float64 { return f.values[e.edge] * f.values[e.edge] }))
	for _, e := range vector {
		f.values[e.edge] /= cmp.Or(length, 1)
	}
}
