package train

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// EarlyStopping ends training when the validation loss has stopped falling, and
// leaves the network as it was after its best epoch. It ignores the epochs
// before [State.SettlesAt], so it never undoes pruning.
type EarlyStopping struct {
	// Patience is the number of epochs without a new best that ends training. At least 1.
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
	case event == AfterEpoch && s.Step >= s.SettlesAt:
		loss := func(epoch int) float64 { return s.History[epoch-1].Validation.Loss }
		if e.bestEpoch == 0 || loss(s.Epoch) < loss(e.bestEpoch)-e.MinDelta {
			e.bestEpoch = s.Epoch
			e.bestModel, err = s.Net.MarshalBinary()
		} else if s.Epoch-e.bestEpoch >= e.Patience {
			s.Stop()
		}
	case event == End && e.bestEpoch > 0:
		return s.Net.Restore(e.bestModel, nil)
	}
	return err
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
