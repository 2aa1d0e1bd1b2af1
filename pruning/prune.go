package pruning

import (
	"math"

	"github.com/coppice-ml/coppice/graph"
)

// Prune is the [Strategy] that removes the edges with the lowest scores. It meets
// the budget exactly: by the end of the run, if When has not done so earlier.
type Prune struct {
	Score Score    // Magnitude by default
	When  Schedule // by default from a tenth of the run to 60%, as in Gradual
	// Rounds, if above 1, goes the way in that many equal ratios, scoring anew each
	// time, without training between.
	Rounds int
}

// Gradual returns the gradual magnitude pruning of Zhu and Gupta 2017.
func Gradual() Prune { return Prune{} }

// OneShot returns magnitude pruning all at once, after half of the run.
func OneShot() Prune { return Prune{When: At(0.5)} }

// Random returns pruning by chance, before training.
func Random() Prune { return Prune{Score: Chance, When: At(0)} }

// SNIP returns the pruning of Lee et al. 2019: by sensitivity on one batch, before training.
func SNIP() Prune { return Prune{Score: Sensitivity, When: At(0)} }

// IterativeSNIP returns the pruning of de Jorge et al. 2021: by sensitivity in 100 rounds, before training.
func IterativeSNIP() Prune { return Prune{Score: Sensitivity, When: At(0), Rounds: 100} }

// GraSP returns the pruning of Wang et al. 2020: by the effect on the gradient's norm, before training.
func GraSP() Prune { return Prune{Score: GradientFlow, When: At(0)} }

// LAMP returns the pruning of Lee et al. 2021: by relative magnitude, on the schedule of [Gradual].
func LAMP() Prune { return Prune{Score: RelativeMagnitude} }

// OBD returns the optimal brain damage of LeCun et al. 1990: by saliency, on the schedule of [Gradual].
func OBD() Prune { return Prune{Score: Saliency} }

// Wanda returns the pruning of Sun et al. 2024: by weight and input, in equal shares of each neuron's edges, after half of the run.
func Wanda() Prune { return Prune{Score: PerNeuron(Signal), When: At(0.5)} }

// SynFlow returns the pruning of Tanaka et al. 2020: by flow in 100 rounds, before training.
func SynFlow() Prune { return Prune{Score: Flow, When: At(0), Rounds: 100} }

// orEnd returns a pruning schedule's amount, which at the end of the run is 1.
func (s Schedule) orEnd(c Clock) (amount float64, due bool) {
	if c.Done() {
		return 1, true
	}
	if s == nil {
		s = InStages(nil)
	}
	amount, due = s(c)
	if !due {
		amount = 0
	}
	return amount, due || c.Step == 0 // the start is when a wrong budget is found
}

// target returns the number of edges that a pruning schedule asks for now.
func (v *View) target(s Schedule) int {
	amount, _ := s.orEnd(v.Clock)
	return v.Start + int(math.Round(max(0, min(amount, 1))*float64(v.Budget-v.Start)))
}

// Traits implements [Describer].
func (Prune) Traits() Traits { return Traits{NeedsBudget: true} }

// Due implements [Strategy].
func (p Prune) Due(c Clock) bool {
	_, due := p.When.orEnd(c)
	return due
}

// Propose implements [Strategy].
func (p Prune) Propose(v *View) (Plan, error) {
	from, to, rounds := v.Edges(), v.target(p.When), max(p.Rounds, 1)
	if to >= from {
		return Plan{}, v.checkBudget()
	}
	whole, trial := Plan{Edits: make([]graph.Edit, len(v.Layers))}, v
	for round := 1; round <= rounds; round++ {
		scores, err := trial.score(p.Score)
		if err != nil {
			return Plan{}, err
		}
		plan, err := trial.Keep(scores, geometric(from, to, round, rounds))
		if err == nil && round < rounds {
			trial, err = trial.After(plan.Edits)
		}
		if err != nil {
			return Plan{}, err
		}
		for i, edit := range plan.Edits {
			whole.Edits[i] = graph.Edit{Layer: edit.Layer, Remove: append(whole.Edits[i].Remove, edit.Remove...)}
		}
	}
	return whole, nil
}

// geometric returns the number that lies some equal ratios along the way between two.
func geometric(from, to, ratios, of int) int {
	return int(math.Round(float64(from) * math.Pow(float64(to)/float64(from), float64(ratios)/float64(of))))
}
