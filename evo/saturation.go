package evo

import (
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
func (s *Subject) checkSaturation() error {
	watch := &capWatch{Episode: s.arena.env.Episode(0)}
	if _, err := s.Play(watch); err != nil || 2*watch.capped <= watch.steps {
		return err
	}
	return fmt.Errorf("%w: all its outputs are at their cap of %g in %d of %d steps. The likely cause is weights that are too large "+
		"for ReLU neurons: lower the mutation rate, or start from smaller weights or a tanh network",
		ErrSaturated, kernel.Cap, watch.capped, watch.steps)
}
