package pruning

import (
	"math"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/method"
)

// sparseVD is the sparse variational dropout of Molchanov et al. 2017. Each weight θ learns the deviation σ of a noise
// of its own, and a term of the loss rewards a high α = σ² / θ². The edges with the highest α go.
type sparseVD struct {
	when             Schedule
	until            float64
	strength, warmup float64
	start, rate      float64
}

// SparseVD returns the sparse variational dropout of Molchanov et al. 2017.
func SparseVD() Strategy { return newSparseVD(nil) }

func newSparseVD(s *method.Settings) sparseVD {
	from, to := span(s, 0.1, 0.6)
	d := sparseVD{
		when:     Cubic(from, to, s.Int("stages", 50, method.AtLeast(1), "about how many times it prunes")),
		until:    s.Float("until", 0.9, method.Share(), "the share of the run after which noise and divergence end"),
		strength: s.Float("strength", 0.3, method.AtLeast(0), "the factor on the divergence, which is 1 in the paper"),
		warmup:   s.Float("warmup", 0.1, method.Share(), "the share of the run over which that factor rises from 0"),
		start:    s.Float("start", -10, method.Between(-40, 0), "the logarithm of each variance at the start"),
		rate:     s.Float("rate", 0.01, method.Above(0), "the learning rate of those logarithms"),
	}
	s.Require(to <= d.until, "to is %v and until is %v, want them in that order", to, d.until)
	return d
}

// Traits implements [Describer].
func (sparseVD) Traits() Traits { return Traits{NeedsBudget: true} }

// Learns implements [Learner].
func (d sparseVD) Learns(c Clock) bool { return c.Step < c.at(d.until) }

// Forward implements [Learner].
func (d sparseVD) Forward(m *Mask) {
	logs, deviations, noise := m.Slot("log-variance"), m.Scratch("deviation"), m.Noise()
	for i, w := range m.Weights {
		deviations[i] = float32(math.Exp((d.start + float64(logs[i])) / 2))
		m.Used[i] = w + deviations[i]*noise[i]
	}
}

// The constants of the paper's equation 14, which approximates the divergence from a log-uniform prior.
const k1, k2, k3 = 0.63576, 1.87320, 1.48695

// Backward implements [Learner].
func (d sparseVD) Backward(m *Mask) {
	const least = 1e-16 // which keeps α finite
	logs, gradients := m.PerEdge("log-variance", d.rate)
	deviations, noise := m.Scratch("deviation"), m.Noise()
	factor := d.strength * min(1, float64(m.Step+1)/float64(max(m.at(d.warmup), 1))) / float64(m.Samples)
	for i, w := range m.Weights {
		square, variance := float64(w)*float64(w)+least, float64(deviations[i])*float64(deviations[i])
		fit := sigmoid(k2 + k3*(d.start+float64(logs[i])-math.Log(square)))
		slope := -factor * (k1*k3*fit*(1-fit) + square/(square+variance)/2) // of the divergence, for log α
		gradients[i] = m.Gradient[i]*noise[i]*deviations[i]/2 + float32(slope)
		m.Gradient[i] -= float32(slope * 2 * float64(w) / square)
	}
}

// Due implements [Strategy].
func (d sparseVD) Due(c Clock) bool { return Prune{When: d.when}.Due(c) }

// Propose implements [Strategy].
func (d sparseVD) Propose(v *View) (Plan, error) {
	return Prune{When: d.when, Score: EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		scores := magnitudes(l.Weights)
		for i, log := range v.Slot(l, "log-variance") {
			scores[i] /= float32(math.Exp((d.start + float64(log)) / 2))
		}
		return scores, nil
	})}.Propose(v)
}
