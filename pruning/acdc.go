package pruning

import (
	"cmp"
	"math"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/method"
)

// acdc is the alternating compressed and decompressed training of Peste et al. 2021.
type acdc struct {
	// from and to are the shares of the run at which the first and the last sparse phase begin.
	from, to float64
	cycles   int
}

func newACDC(s *method.Settings) acdc {
	const help = "the dense phases between those two, each after a sparse one as long; 0 is 7, or fewer for 200 steps in each"
	from, to := span(s, 0.1, 0.75)
	return acdc{from, to, s.Int("cycles", 0, method.AtLeast(0), help)}
}

// Traits implements [Describer].
func (acdc) Traits() Traits { return Traits{NeedsBudget: true, NeedsTraining: true} }

func (a acdc) cyclesIn(c Clock) int {
	const usual, shortest = 7, 200
	return cmp.Or(a.cycles, max(1, min(usual, (c.at(a.to)-c.at(a.from))/(2*shortest))))
}

// phase numbers those of a run. The odd ones are sparse, as the last is.
func (a acdc) phase(c Clock, step int) int {
	first, last := c.at(a.from), c.at(a.to)
	switch {
	case step >= last:
		return 2*a.cyclesIn(c) + 1
	case step < first:
		return 0
	}
	return 1 + int(math.Floor(2*float64(a.cyclesIn(c))*float64(step-first)/float64(last-first)))
}

// Due implements [Strategy].
func (a acdc) Due(c Clock) bool { return c.Step == 0 || a.phase(c, c.Step) != a.phase(c, c.Step-1) }

// Propose implements [Strategy]. Edges lie dormant in a sparse phase, and return at zero.
func (a acdc) Propose(v *View) (plan Plan, err error) {
	phase := a.phase(v.Clock, v.Step)
	if phase%2 == 0 {
		for _, l := range v.Layers {
			edit := graph.Edit{Layer: l.Name, Add: dormant(l)}
			if !l.Frozen && edit.Add != nil {
				edit.Weights = make([]float32, len(edit.Add))
			}
			plan.Edits = append(plan.Edits, edit)
		}
		return plan, v.checkBudget()
	}
	scores, _ := Magnitude(v) // which cannot fail
	plan, err = v.Keep(scores, v.Budget)
	for i := range plan.Edits {
		if edit := &plan.Edits[i]; phase > 2*a.cyclesIn(v.Clock) {
			edit.Remove = append(edit.Remove, dormant(v.Layers[i])...)
		} else {
			edit.Suspend, edit.Remove = edit.Remove, nil
		}
	}
	return plan, err
}

func dormant(l *graph.Layer) []graph.Edge {
	if l.Dormant == nil {
		return nil
	}
	return l.Dormant.Edges()
}
