package evo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/layers"
)

const scaleName = "scale"

// moments sum up some observations: their number, then for each input the sum of its values and of their squares.
type moments []float64

func newMoments(inputs int) moments { return make(moments, 1+2*inputs) }

// note adds an observation. Nil moments take no note.
func (m moments) note(inputs []float32) {
	if m == nil {
		return
	}
	m[0]++
	for i, v := range inputs {
		m[1+2*i], m[2+2*i] = m[1+2*i]+float64(v), m[2+2*i]+float64(v)*float64(v)
	}
}

// widestDeviation is the most that an input is left with. One that saturates the first agents lets them find rules
// that switch, which a search from nearly linear ones seldom does.
const widestDeviation = 8

// scaling returns the one that centers the inputs, and brings their deviations within 1 and the widest.
// One that has not varied is only shifted.
func (m moments) scaling(widest float64) samples.Scaling {
	const steady = 1e-6 // of the mean, which is about what float32 can tell apart
	s := unscaled(len(m) / 2)
	for i := range s.Mean {
		mean := m[1+2*i] / m[0]
		s.Mean[i] = float32(mean)
		if deviation := math.Sqrt(m[2+2*i]/m[0] - mean*mean); deviation > steady*max(math.Abs(mean), steady) {
			s.Deviation[i] = float32(deviation / max(1, min(deviation, widest)))
		}
	}
	return s
}

func unscaled(inputs int) samples.Scaling {
	return samples.Scaling{Mean: make([]float32, inputs), Deviation: slices.Repeat([]float32{1}, inputs)}
}

// normalize adds what some trials have observed, and scales the inputs of all agents from here on.
func (r *run) normalize(trials []trial) {
	if r.observed == nil {
		return
	}
	for _, t := range trials {
		for _, m := range t.observed {
			floats.Add(r.observed, m)
		}
	}
	r.anatomy.(*whole).scaling = new(r.observed.scaling(r.widest))
}

// rescaled returns a network that shares the layers of another, with a scaling before them or in place of their own.
func rescaled(net *layers.Network, s samples.Scaling) (*layers.Network, error) {
	name, chain := scaleName, net.Layers()
	if _, hasOwn := net.FeatureScaling(); hasOwn {
		name, chain = chain[0].Name(), chain[1:]
	}
	scale, err := layers.NewScale(name, s, false)
	if err != nil {
		return nil, err
	}
	other, err := layers.NewNetwork(net.Loss(), append([]layers.Layer{scale}, chain...)...)
	if err == nil {
		other.Info = net.Info
	}
	return other, err
}

// A watchedBatch takes note of some of a batch's observations, since all would take longer than the steps.
type watchedBatch struct {
	Batch
	observed [][]moments // by agent and episode
	step     int
}

func (w *watchedBatch) Observe(inputs []Values) {
	const every = 7 // which shares no factor with the usual lengths of cycles
	w.Batch.Observe(inputs)
	if w.step++; w.step%every != 1 {
		return
	}
	seen := make([]float32, len(inputs))
	for k, episodes := range w.observed {
		for g, m := range episodes {
			m.note(lane(seen, inputs, g, k))
		}
	}
}
