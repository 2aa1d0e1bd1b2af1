package pruning_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A spy shows a learner's masks to a test, after each Backward.
type spy struct {
	pruning.Strategy
	pruning.Learner
	before, after func(m *pruning.Mask)
}

func (s spy) Forward(m *pruning.Mask) {
	s.before(m)
	s.Learner.Forward(m)
}

func (s spy) Backward(m *pruning.Mask) {
	s.Learner.Backward(m)
	s.after(m)
}

// spyOn takes one step of y = w · x toward 1, for x = 1, 2, 3 and w = 0.5, -0.2, 0.01. The loss is (y - 1)².
func spyOn(t *testing.T, s pruning.Strategy, before, after func(m *pruning.Mask)) {
	l := Must(layers.NewSparse(layers.Config{Name: "a", Inputs: 3, Outputs: 1}))
	copy(l.Weights().Values(), []float32{0.5, -0.2, 0.01})
	set := Must(datasets.FromTargets([][]float32{{1, 2, 3}, {1, 2, 3}}, [][]float32{{1}, {1}}))
	steps := 0
	pruner := pruning.To(graph.Edges(3), spy{s, s.(pruning.Learner), before, func(m *pruning.Mask) {
		if steps++; steps == 1 {
			after(m)
		}
	}})
	Must(train.Fit(t.Context(), Must(layers.NewNetwork(layers.SquaredError, l)), datasets.Data{Train: set}, config(nil, 10, pruner)))
	if steps == 0 {
		t.Error("the learner took part in no step")
	}
}

func squaredMiss(w []float64) float64 {
	miss := w[0] + 2*w[1] + 3*w[2] - 1
	return miss * miss
}

// slopes returns the central differences of a function.
func slopes(f func(x []float64) float64, at ...float64) (all []float64) {
	const h = 1e-7
	for i := range at {
		up, down := slices.Clone(at), slices.Clone(at)
		up[i], down[i] = at[i]+h, at[i]-h
		all = append(all, (f(up)-f(down))/(2*h))
	}
	return all
}

func TestSparseVariationalDropoutFollowsItsLoss(t *testing.T) {
	s := Must(pruning.Methods().Make("sparse-vd", "strength=0.8", "warmup=0", "start=-5"))
	spyOn(t, s, func(*pruning.Mask) {}, func(m *pruning.Mask) {
		loss := func(x []float64) (sum float64) { // of the weights, and then the logarithms of their variances
			used := make([]float64, 3)
			for i, noise := range m.Noise() {
				used[i] = x[i] + math.Exp(x[3+i]/2)*float64(noise)
				logAlpha := x[3+i] - math.Log(x[i]*x[i])
				sum += 0.63576 - 0.63576/(1+math.Exp(-1.87320-1.48695*logAlpha)) + 0.5*math.Log1p(math.Exp(-logAlpha))
			}
			return squaredMiss(used) + 0.8*sum/2 // for two samples
		}
		_, own := m.PerEdge("log-variance", 0)
		Near(t, "the gradient", slices.Concat(m.Gradient, own), slopes(loss, 0.5, -0.2, 0.01, -5, -5, -5), 1e-4)
		if slices.Contains(m.Noise(), 0) {
			t.Errorf("the noise is %v, want some", m.Noise())
		}
	})
}

func TestSoftThresholdsFollowTheLoss(t *testing.T) {
	spyOn(t, pruning.STR(), func(m *pruning.Mask) { *m.Number("logit") = 9 }, func(m *pruning.Mask) {
		loss := func(x []float64) float64 { // of the weights, and then the logit of their threshold
			used := make([]float64, 3)
			for i := range used {
				used[i] = math.Copysign(max(0, math.Abs(x[i])-1/(1+math.Exp(-x[3]))), x[i])
			}
			return squaredMiss(used)
		}
		_, own := m.PerLayer("logit", 0)
		Near(t, "the gradient", append(slices.Clone(m.Gradient), *own), slopes(loss, 0.5, -0.2, 0.01, -3), 1e-5)
	})
}

// doubling trains the halves of the weights, and never prunes.
type doubling struct{ until int }

func (doubling) Due(pruning.Clock) bool                      { return false }
func (doubling) Propose(*pruning.View) (pruning.Plan, error) { return pruning.Plan{}, nil }
func (d doubling) Learns(c pruning.Clock) bool               { return c.Step < d.until }
func (doubling) Backward(m *pruning.Mask)                    { clear(m.Gradient) }

func (doubling) Forward(m *pruning.Mask) {
	for i, w := range m.Weights {
		m.Used[i] = 2*w + m.Noise()[i]
	}
}

func TestTheNetworkEndsWithALearnersWeightsWithoutNoise(t *testing.T) {
	stop := at(3, func(s *train.State) { s.Stop() })
	for name, callbacks := range map[string][]train.Callback{
		"to the end": {&pruning.Pruner{Strategy: doubling{math.MaxInt}}},
		"stopped":    {&pruning.Pruner{Strategy: doubling{math.MaxInt}}, stop},
		"for a time": {&pruning.Pruner{Strategy: doubling{3}}, stop},
	} {
		net := newNet()
		want := slices.Clone(net.Params()[0].Values())
		for i := range want {
			want[i] *= 2
		}
		Must(train.Fit(t.Context(), net, blobs(), config(&train.SGD{Rate: 1e-3}, 3, callbacks...)))
		Near(t, name, net.Params()[0].Values(), want, 0)
	}
	Fails(t, (&pruning.Pruner{Strategy: doubling{}}).PruneNow(newNet(), 1), "want train.Fit")
}
