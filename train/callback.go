package train

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// An Event is a moment in training.
type Event int

// The events, in the order in which they occur.
const (
	// Start comes once, before the first step. A resumed run does not repeat it.
	Start Event = iota
	// BeforeStep comes before each batch is run.
	BeforeStep
	// AfterStep comes after each update, with the step counted and the gradients still there.
	AfterStep
	// AfterEpoch comes after validation, with the epoch counted and in the history. [EarlyStopping] hears of it first.
	AfterEpoch
	// End comes after the last checkpoint and before the test, unless training failed.
	End
)

// A Callback watches training and may change the network. An error or a panic
// stops the run, and the last checkpoint stays.
//
// A callback with state of its own should implement encoding.BinaryMarshaler and
// BinaryUnmarshaler, which makes that state part of the checkpoint.
type Callback interface {
	On(event Event, s *State) error
}

// A Wrapper is a [Callback] that takes part in each step.
type Wrapper interface {
	// Wrap must call run once, which takes the batch through the network and leaves the gradients. The update comes
	// after Wrap. So it can give the network other weights for the length of the run, and change the gradients.
	Wrap(s *State, run func() error) error
}

// wrapped calls run inside the callbacks that are wrappers.
func (s *State) wrapped(run func() error) error {
	for _, c := range s.config.Callbacks {
		if w, ok := c.(Wrapper); ok {
			inner := run
			run = func() error { return check.Safely(func() error { return w.Wrap(s, inner) }) }
		}
	}
	return run()
}

// Func makes a [Callback] of a function.
type Func func(event Event, s *State) error

// On implements [Callback].
func (f Func) On(event Event, s *State) error { return f(event, s) }

// EachEpoch returns a callback that calls do with each finished epoch.
func EachEpoch(do func(Epoch)) Callback {
	return Func(func(event Event, s *State) error {
		if event == AfterEpoch {
			do(s.History[len(s.History)-1])
		}
		return nil
	})
}

// A resumer is a callback that has something to set up in a resumed run.
type resumer interface{ resume(s *State) }

func (s *State) notify(event Event) error {
	callbacks := s.config.Callbacks
	if event == AfterEpoch { // early stopping keeps the network as it was validated, before another callback changes it
		stops := func(c Callback) bool { _, ok := c.(*EarlyStopping); return ok }
		callbacks = append(lists.Filter(callbacks, stops), slices.DeleteFunc(slices.Clone(callbacks), stops)...)
	}
	for _, c := range callbacks {
		if err := check.Safely(func() error { return c.On(event, s) }); err != nil {
			return fmt.Errorf("at step %d: %w", s.Step, err)
		}
	}
	return nil
}
