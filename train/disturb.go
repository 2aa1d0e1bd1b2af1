package train

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Disturbance is the callback of Pircher et al. that adds normal noise to all
// weights, or to all biases, before each step. Frozen parameters are left alone.
type Disturbance struct {
	// Sigma is the deviation of the noise, above 0.
	Sigma float64
	// Biases disturbs the biases in place of the weights.
	Biases bool
	// Blocked also keeps the disturbed values from being trained.
	Blocked bool

	state disturbanceState
}

// An Effect compares what happened to the weights or the biases with the noise.
type Effect struct {
	// Gradient is equation 3: the root mean square of the gradient, over all values
	// and steps, divided by σ. Blocked values have no gradient, so it is 0 for them.
	Gradient float64 `json:"relative_gradient_rms"`
	// Change is equation 4: the root mean square of the change since the start,
	// divided by σ √steps. Noise alone makes it 1.
	Change float64 `json:"relative_change_rms"`
}

// Effects are the two measures of a [Disturbance].
type Effects struct {
	Weights Effect `json:"weights"`
	Biases  Effect `json:"biases"`
}

type disturbanceState struct {
	Params  []string   `json:"params"`  // that were not frozen at the start
	Squares [2]float64 `json:"squares"` // sums of the mean square gradient: of weights, of biases
	effects Effects
}

// Effects returns the measures of a run that has ended.
func (d *Disturbance) Effects() Effects { return d.state.effects }

// On implements [Callback].
func (d *Disturbance) On(event Event, s *State) error {
	if event == Start {
		if err := d.Check(s.Net); err != nil {
			return err
		}
		d.state = disturbanceState{Params: trainable(s.Net)}
	}
	for kind, effect := range []*Effect{&d.state.effects.Weights, &d.state.effects.Biases} {
		params, disturbed := among(s.Net, d.state.Params, kind), d.kind() == kind
		switch event {
		case Start:
			block(params, disturbed && d.Blocked)
		case BeforeStep:
			remember(params)
			if disturbed {
				d.addNoise(params, s)
			}
		case AfterStep:
			d.state.Squares[kind] += meanSquare(params, (*layers.Param).Grad)
		case End:
			block(params, false)
			steps := float64(max(s.Step, 1))
			*effect = Effect{math.Sqrt(d.state.Squares[kind]/steps) / d.Sigma, math.Sqrt(meanSquare(params, change)/steps) / d.Sigma}
		}
	}
	return nil
}

// Check returns an error if the noise is out of range, or would reach nothing in a network.
func (d *Disturbance) Check(net *layers.Network) error {
	if !(d.Sigma > 0) || math.IsInf(d.Sigma, 0) {
		return fmt.Errorf("the noise's deviation is %v, want a finite number above 0", d.Sigma)
	}
	if among(net, trainable(net), d.kind()) == nil {
		return fmt.Errorf("all %s are frozen, so the noise would have no effect: want some that are not", []string{"weights", "biases"}[d.kind()])
	}
	return nil
}

func (d *Disturbance) resume(s *State) { block(among(s.Net, d.state.Params, d.kind()), d.Blocked) }

// kind returns what is disturbed: 0 for the weights, and 1 for the biases.
func (d *Disturbance) kind() int {
	if d.Biases {
		return 1
	}
	return 0
}

func trainable(net *layers.Network) (names []string) {
	for _, p := range net.Params() {
		if !p.Frozen {
			names = append(names, p.Name())
		}
	}
	return names
}

// among returns those of the named parameters that are of a kind.
func among(net *layers.Network, names []string, kind int) []*layers.Param {
	role := [...]layers.Role{layers.Weights, layers.Bias}[kind]
	return lists.Filter(net.Params(), func(p *layers.Param) bool { return p.Role() == role && slices.Contains(names, p.Name()) })
}
func block(params []*layers.Param, blocked bool) {
	for _, p := range params {
		p.Block(blocked)
	}
}

func (d *Disturbance) addNoise(params []*layers.Param, s *State) {
	rng := s.Rand("noise")
	for _, p := range params {
		values := p.Values()
		for i := range values {
			values[i] += float32(d.Sigma * rng.NormFloat64())
		}
	}
}

// remember notes where each value started. An edge that grows starts then.
func remember(params []*layers.Param) {
	for _, p := range params {
		start, known := p.Slot("start"), p.Slot("started")
		for i, v := range p.Values() {
			if known[i] == 0 {
				start[i], known[i] = v, 1
			}
		}
	}
}

func change(p *layers.Param) []float32 {
	remember([]*layers.Param{p})
	changes := slices.Clone(p.Values())
	for i, start := range p.Slot("start") {
		changes[i] -= start
	}
	return changes
}

func meanSquare(params []*layers.Param, of func(*layers.Param) []float32) float64 {
	sum, n := 0.0, 0
	for _, p := range params {
		values := of(p)
		sum, n = sum+kernel.SumSquares(values), n+len(values)
	}
	return sum / float64(max(n, 1))
}

// MarshalBinary returns the state for a checkpoint.
func (d *Disturbance) MarshalBinary() ([]byte, error) { return json.Marshal(d.state) }

// UnmarshalBinary takes the state from a checkpoint.
func (d *Disturbance) UnmarshalBinary(state []byte) error { return json.Unmarshal(state, &d.state) }
