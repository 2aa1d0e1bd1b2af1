package pruning

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Control spoils a lottery ticket for its last round, to show what it owes its success to.
type Control string

// The controls.
const (
	// NewWeights keeps the wiring, with weights drawn from each layer's rewound ones.
	NewWeights Control = "new-weights"
	// ShuffledWiring keeps the weights, at random places in their layer.
	ShuffledWiring Control = "shuffled-wiring"
)

// Lottery is the iterative magnitude pruning of Frankle and Carbin 2019. It cuts
// the run into equal rounds. After each but the last it prunes, by equal ratios
// down to the budget, rewinds the rest, and restarts the optimizer.
type Lottery struct {
	Score Score // Magnitude by default
	// Rounds counts the trainings, the dense one included. It is 5 by default.
	Rounds int
	// Rewind is the number of epochs of the first round that are not undone.
	Rewind  int
	Control Control // none by default
}

func (t Lottery) rounds() int { return max(cmp.Or(t.Rounds, 5), 1) }

// length returns the steps in a round: whole epochs, if there are enough.
func (t Lottery) length(c Clock) int {
	steps := c.Steps / t.rounds()
	if steps > c.StepsPerEpoch {
		steps -= steps % max(c.StepsPerEpoch, 1)
	}
	return steps
}

// Traits implements [Describer].
func (t Lottery) Traits() Traits {
	return Traits{NeedsBudget: true, NeedsTraining: true, SingleEdges: t.Control == ShuffledWiring}
}

// Due implements [Strategy].
func (t Lottery) Due(c Clock) bool {
	length := max(t.length(c), 1)
	return c.Step == t.Rewind*c.StepsPerEpoch || c.Step%length == 0 && c.Step/length < t.rounds() || c.Done()
}

// Propose implements [Strategy].
func (t Lottery) Propose(v *View) (plan Plan, err error) {
	length, mark := t.length(v.Clock), t.Rewind*v.StepsPerEpoch
	switch {
	case t.rounds() < 2 || length < 1:
		return plan, fmt.Errorf("there are %d rounds in %d steps, want at least 2 rounds of at least 1 step", t.rounds(), v.Steps)
	case mark < 0 || mark >= length:
		return plan, fmt.Errorf("the epoch to rewind to is %d, want one before the first round ends, after %.3g epochs",
			t.Rewind, float64(length)/float64(v.StepsPerEpoch))
	case !slices.Contains([]Control{"", NewWeights, ShuffledWiring}, t.Control):
		return plan, fmt.Errorf("the control is %q, want %s or %s", t.Control, NewWeights, ShuffledWiring)
	case v.Done():
		return Prune{Score: t.Score}.Propose(v)
	case v.Step >= length:
		return t.nextRound(v, v.Step/length, length)
	case v.Step == 0:
		plan.Restart = length
	}
	plan.Snapshot = v.Step == mark
	if plan.Snapshot && t.Control != "" {
		for _, l := range v.Layers {
			control := v.Slot(l, "control")
			copy(control, l.Weights)
			if t.Control == NewWeights {
				v.Rand.Shuffle(len(control), func(i, j int) { control[i], control[j] = control[j], control[i] })
			}
		}
	}
	return plan, v.checkBudget()
}

func (t Lottery) nextRound(v *View, round, length int) (Plan, error) {
	scores, err := v.score(t.Score)
	if err != nil {
		return Plan{}, err
	}
	plan, err := v.Keep(scores, geometric(v.Start, v.Budget, round, t.rounds()-1))
	plan.Rewind, plan.Restart = true, length
	if err != nil || round < t.rounds()-1 {
		return plan, err
	}
	plan.Restart = v.Steps - v.Step
	if t.Control == "" {
		return plan, nil
	}
	ticket, origins, err := v.Circuit.Edited(plan.Edits)
	for i, l := range v.Layers {
		if l.Frozen {
			continue
		}
		wiring, weights := l.Wiring, v.Slot(l, "control")
		if k := v.place(l); err == nil && origins[k] != nil {
			wiring, weights = ticket.Layers[k].Wiring, origins[k].Move(weights)
		}
		if err == nil && t.Control == ShuffledWiring {
			wiring, err = graph.Random(wiring.Sources(), wiring.Targets(), wiring.Len(), v.Rand)
			weights = lists.Pick(weights, v.Rand.Perm(len(weights)))
		}
		if err != nil {
			return Plan{}, err
		}
		plan.Edits[i] = graph.Edit{Layer: l.Name, Remove: l.Wiring.Edges(), Add: wiring.Edges(), Weights: weights}
	}
	return plan, nil
}
