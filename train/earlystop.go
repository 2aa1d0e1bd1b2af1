package train

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// EarlyStopping ends training when the validation loss has stopped falling, and
// leaves the network as it was after its best epoch. It ignores the epochs
// before [State.SettlesAt], so it never undoes pruning. A network that has learned
// before, and is not pruned, stays as it was unless some epoch is better.
type EarlyStopping struct {
	// Patience is the number of epochs in a row without a new best that ends training. At least 1.
	// A run that it has ended goes on when it is resumed with more.
	Patience int
	// MinDelta is how much the loss must fall to count as a new best.
	MinDelta float64

	bestEpoch int // from 1; 0 for none yet
	bestModel []byte
}

// On implements [Callback].
func (e *EarlyStopping) On(event Event, s *State) (err error) {
	switch {
	case event == Start:
		e.bestEpoch, e.bestModel = 0, nil
		if s.Validation == nil {
			return errors.New("early stopping needs a validation set, and there is none")
		}
		if e.Patience < 1 {
			return fmt.Errorf("early stopping's patience is %d, want at least 1", e.Patience)
		}
		if s.loop.StartLoss > 0 {
			e.bestModel, err = s.Net.MarshalBinary()
		}
	case event == AfterEpoch && s.Step >= s.SettlesAt:
		if s.History[s.Epoch-1].Validation.Loss < e.bestLoss(s)-e.MinDelta {
			e.bestEpoch = s.Epoch
			e.bestModel, err = s.Net.MarshalBinary()
		} else if e.waited(s) >= e.Patience {
			s.Stopped = true
		}
	case event == End && (e.bestEpoch > 0 || e.keepsStart(s)):
		return e.restore(s.Net)
	}
	return err
}

// waited counts the epochs since the best, or since the network has last come down to its final size.
func (e *EarlyStopping) waited(s *State) int {
	return s.Epoch - max(e.bestEpoch, min(s.Epoch, (s.SettlesAt-1)/s.StepsPerEpoch))
}

// keepsStart reports whether the best weights so far are those that the run was given.
func (e *EarlyStopping) keepsStart(s *State) bool {
	return e.bestEpoch == 0 && len(e.bestModel) > 0 && s.SettlesAt == 0
}

func (e *EarlyStopping) bestLoss(s *State) float64 {
	switch {
	case e.bestEpoch > 0:
		return s.History[e.bestEpoch-1].Validation.Loss
	case e.keepsStart(s):
		return s.loop.StartLoss
	}
	return math.Inf(1)
}

// restore goes back to the best weights. What is frozen now stays so, and nothing else.
func (e *EarlyStopping) restore(net *layers.Network) error {
	frozen := lists.Map(net.Params(), func(p *layers.Param) bool { return p.Frozen })
	err := net.Restore(e.bestModel, nil)
	for i, p := range net.Params() {
		p.Frozen = frozen[i]
	}
	return err
}

// resume lets a run that has stopped go on, if it now has more patience.
func (e *EarlyStopping) resume(s *State) {
	if s.Stopped && !s.loop.Asked && e.waited(s) < e.Patience {
		s.Stopped = false
	}
}

// explain notes how a finished run has ended.
func (e *EarlyStopping) explain(s *State, r *Result) {
	if s.Epoch < s.Epochs && !s.loop.Asked {
		s.note("stopped at epoch %d of %d, after %d without a lower validation loss; "+
			"resuming with a larger --patience goes on", s.Epoch, s.Epochs, e.waited(s))
	}
	if e.bestEpoch > 0 {
		s.note("kept the weights of epoch %d, the best on validation", e.bestEpoch)
	}
	if e.keepsStart(s) {
		r.warn("no epoch was better on validation than the weights that the run began with, so those were kept; " +
			"a lower rate may help")
	}
}

// BestEpoch returns the number, from 1, of the best epoch so far, or 0.
func (e *EarlyStopping) BestEpoch() int { return e.bestEpoch }

// MarshalBinary returns the state for a checkpoint.
func (e *EarlyStopping) MarshalBinary() ([]byte, error) {
	return append(binary.AppendUvarint(nil, uint64(e.bestEpoch)), e.bestModel...), nil
}

// UnmarshalBinary takes the state from a checkpoint.
func (e *EarlyStopping) UnmarshalBinary(state []byte) error {
	epoch, n := binary.Uvarint(state)
	if n <= 0 {
		return errors.New("the state of early stopping is damaged")
	}
	e.bestEpoch, e.bestModel = int(epoch), state[n:]
	return nil
}
