package train

import (
	"math"

	"github.com/coppice-ml/coppice/internal/check"
)

// Lasso is the group lasso on a network's inputs. It shrinks all weights that leave an input together,
// by a fixed amount, so that the inputs which do not help end with next to none.
type Lasso struct {
	// Strength, times the learning rate, is what the root mean square of an input's weights
	// loses for each step. With Adam, 0.01 to 0.2 is useful.
	Strength float64
}

// lassoEvery is the number of steps whose shrinking is done at once, since it costs more than one of them.
const lassoEvery = 8

// On implements [Callback].
func (l Lasso) On(event Event, s *State) error {
	if event == Start {
		return check.NotNegative("the lasso's strength", l.Strength)
	}
	if event != AfterStep || s.Step%lassoEvery != 0 {
		return nil
	}
	all := s.Net.Synapses()
	if len(all) == 0 || !all[0].Weights().Trains() {
		return nil
	}
	wiring, weights := all[0].Wiring(), all[0].Weights().Values()
	_, sources := wiring.Rows()
	inputs := make([]struct{ squares, edges float64 }, wiring.Sources())
	for i, w := range weights {
		in := &inputs[sources[i]]
		in.squares, in.edges = in.squares+float64(w)*float64(w), in.edges+1
	}
	factors, loss := make([]float32, len(inputs)), lassoEvery*l.Strength*s.Rate
	for i, in := range inputs {
		if size := math.Sqrt(in.squares / in.edges); size > loss {
			factors[i] = float32(1 - loss/size)
		}
	}
	for i, source := range sources {
		weights[i] *= factors[source]
	}
	return nil
}
