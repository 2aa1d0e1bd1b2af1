package evo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// ErrSaturated is the cause of the error when the best agent's states have exploded,
// so that all its outputs are at their cap and it no longer responds to its inputs.
var ErrSaturated = errors.New("the best agent's states have exploded")

// A capWatch counts the steps of an episode in which all outputs are at the cap.
type capWatch struct {
	Episode
	steps, capped int
}

func (w *capWatch) Act(outputs []float32) (bool, error) {
	w.steps++
	if slices.Min(outputs) >= kernel.Cap {
		w.capped++
	}
	return w.Episode.Act(outputs)
}

// checkSaturation fails if all outputs are at the cap for most of the first training episode.
// A whole network fails if its recurrent neurons come near the cap, beyond which the saved one would act otherwise.
func (s *Subject) checkSaturation(ctx context.Context) error {
	if _, isBare := s.arena.anatomy.(*bare); !isBare {
		const near = kernel.Cap / 1e4
		trials, err := s.arena.try(ctx, []Agent{s.agent}, test{episodes: 1})
		if err != nil || trials[0].activities[0] < near {
			return err
		}
		return fmt.Errorf("%w: their mean is %.3g. Want smaller weights, or tanh neurons", ErrSaturated, trials[0].activities[0])
	}
	watch := &capWatch{Episode: s.arena.env.Episode(0)}
	if _, err := s.Play(watch); err != nil || 2*watch.capped <= watch.steps {
		return err
	}
	return fmt.Errorf("%w: all its outputs are at their cap of %g in %d of %d steps. The likely cause is weights that are too large "+
		"for ReLU neurons: lower the mutation rate, or start from smaller weights or a tanh network",
		ErrSaturated, kernel.Cap, watch.capped, watch.steps)
}
