package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// ErrDiverged is the cause of the error when a weight or the loss becomes NaN or
// infinite, or the loss grows far beyond both its start and that of guessing.
var ErrDiverged = errors.New("training diverged")

// The multiples of the starting loss at which a run has diverged.
const (
	hopeless = 1e6 // in any epoch
	useless  = 1e4 // at the end
)

// chanceLoss returns about the loss on some samples of a network that ignores its input.
func chanceLoss(net *layers.Network, set *samples.Set, rows []int) float64 {
	switch {
	case net.Loss().Head() != layers.Identity:
		return math.Log(float64(max(set.Outputs(), 2)))
	case set.Label(0) >= 0:
		return 1
	case net.Loss() == layers.SquaredError:
		return cmp.Or(set.Variance(rows), 1)
	}
	return max(set.Variance(rows), 1) // which bounds the losses that grow more slowly
}
func (s *State) checkFinite(what string, score layers.Score) error {
	if math.IsNaN(score.Loss) || math.IsInf(score.Loss, 0) {
		return s.diverged(what, score.Loss)
	}
	return nil
}

// checkSize fails if a loss is over some multiple of both the first one and that of
// guessing. A first loss that is itself hopeless does not excuse the later ones.
func (s *State) checkSize(what string, loss, chance, multiple float64) error {
	disturbed := has[*Disturbance](s.config)
	if disturbed || loss <= multiple*max(chance, min(s.loop.FirstLoss, hopeless*chance)) { // what noise does is the experiment
		return nil
	}
	return s.diverged(what, loss)
}

// checkOutcome scores the final network on one batch of training samples.
func (s *State) checkOutcome(ctx context.Context) error {
	rows, _ := s.places(s.Step)
	if s.Train.Len() < s.supply.Len() {
		rows = lists.Indices(min(len(rows), s.Train.Len()))
	}
	batch, err := s.Train.Subset(rows)
	if err != nil {
		return err
	}
	score, err := s.Net.Evaluate(ctx, batch)
	if err != nil {
		return err
	}
	const what = "the final loss"
	return cmp.Or(s.checkFinite(what, score), s.checkSize(what, score.Loss, max(s.chanceLoss, chanceLoss(s.Net, s.Train, rows)), useless))
}

func (s *State) diverged(what string, value float64) error {
	cause := fmt.Sprintf("the likely cause is too high a rate: try one below %g, or clipping", s.loop.BaseRate)
	if s.updater.foreign != nil {
		cause = "the likely cause is too high a rate in the solver"
	}
	if !(s.loop.FirstLoss <= hopeless*s.chanceLoss) {
		cause = fmt.Sprintf("it began with a loss of %.3g, so the likely cause is too large inputs or starting weights", s.loop.FirstLoss)
	}
	return fmt.Errorf("%w: %s is %.3g after step %d, where guessing has a loss of %.3g; %s", ErrDiverged, what, value, s.Step, s.chanceLoss, cause)
}
