package pruning

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/method"
)

// str is the soft threshold reparameterization of Kusupati et al. 2020. Each layer learns a threshold, sigmoid(s), by
// which its weights shrink toward zero. The loss wants it low, and a decay that all layers share raises it.
//
// In the paper, that decay is tuned until a run ends near its budget. Here it is the layers' mean pull, so it only moves
// them against each other. All thresholds then rise together, so that the weights above them go down to the budget along a cubic.
type str struct {
	from, to float64
	pace     float64
	stages   int
}

// STR returns the soft threshold reparameterization of Kusupati et al. 2020, in which each layer learns its own sparsity.
func STR() Strategy { return newSTR(nil) }

func newSTR(s *method.Settings) str {
	from, to := span(s, 0.05, 0.7)
	return str{
		from: from, to: to,
		pace:   s.Float("pace", 10, method.AtLeast(0), "how far the logit of a threshold can learn in the whole run"),
		stages: s.Int("stages", 200, method.AtLeast(1), "about how many times the thresholds rise"),
	}
}

// Traits implements [Describer]. A threshold cannot rise past the small weights of a tile that is to stay.
func (str) Traits() Traits { return Traits{NeedsBudget: true, SingleEdges: true} }

// last returns the step before which the weights below their thresholds go.
func (t str) last(c Clock) int { return min(c.at(t.to), c.Steps-1) }

// Learns implements [Learner]. It includes the step of the pruning, which goes by the weights before their shrinking.
func (t str) Learns(c Clock) bool { return c.Step <= t.last(c) }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// firstLogit is that of a threshold which is as good as none. A layer's number "logit" counts from there.
const firstLogit = -12

func threshold(logit float32) float32 { return float32(sigmoid(firstLogit + float64(logit))) }

// Forward implements [Learner].
func (str) Forward(m *Mask) {
	limit := threshold(*m.Number("logit"))
	for i, w := range m.Weights {
		m.Used[i] = w - max(-limit, min(w, limit))
	}
}

// Backward implements [Learner].
func (t str) Backward(m *Mask) {
	logit, gradient := m.PerLayer("logit", t.pace/float64(m.Steps))
	var sum float32 // the gradient for the threshold
	for i, used := range m.Used {
		switch {
		case used > 0:
			sum -= m.Gradient[i]
		case used < 0:
			sum += m.Gradient[i]
		default:
			m.Gradient[i] = 0
		}
	}
	const fading = 0.02
	pull, mean := sum*threshold(*logit)*(1-threshold(*logit)), m.Number("pull")
	*mean += fading * (pull - *mean)
	*gradient = pull - *m.Number("decay")
}

// Due implements [Strategy].
func (t str) Due(c Clock) bool {
	pause := max(1, (t.last(c)-c.at(t.from))/t.stages)
	return c.Step <= t.last(c) && (t.last(c)-c.Step)%pause == 0
}

// Propose implements [Strategy].
func (t str) Propose(v *View) (Plan, error) {
	left := min(1, float64(t.last(v.Clock)-v.Step)/float64(max(t.last(v.Clock)-v.at(t.from), 1)))
	wanted := v.Budget + int(float64(v.Start-v.Budget)*left*left*left)
	margins := lists.Map(v.Layers, func(l *graph.Layer) []float32 {
		limit := threshold(*v.Number(l, "logit"))
		return lists.Map(l.Weights, func(w float32) float32 { return abs(w) / limit })
	})
	kept, err := v.Top(margins, wanted)
	if err != nil || wanted >= v.Edges() {
		return Plan{}, cmp.Or(err, v.checkBudget())
	}
	raise(v, margins, kept)
	if v.Step < t.last(v.Clock) {
		return Plan{}, nil
	}
	return v.Keep(margins, v.Budget)
}

// raise multiplies all thresholds by the factor that leaves only the marked weights above them. None passes one of those.
func raise(v *View, margins [][]float32, kept [][]bool) {
	factor, least := float32(0), slices.Repeat([]float32{infinity}, len(margins))
	for i := range margins {
		for k, margin := range margins[i] {
			if kept[i][k] {
				least[i] = min(least[i], margin)
			} else {
				factor = max(factor, margin)
			}
		}
	}
	decay := lists.Sum(v.Layers, func(l *graph.Layer) float64 { return float64(*v.Number(l, "pull")) }) / float64(len(v.Layers))
	for i, l := range v.Layers {
		const margin = 0.999 // which leaves the least weight a gradient
		logit := v.Number(l, "logit")
		limit := max(1e-12, min(float64(threshold(*logit)*min(factor, margin*least[i])), margin))
		*logit, *v.Number(l, "decay") = float32(math.Log(limit/(1-limit))-firstLogit), float32(decay)
	}
}
