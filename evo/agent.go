package evo

import (
	"math"
	"math/rand/v2"
	"slices"
)

// An Agent is one member of a population. Its slices follow the edges of the body. Those
// of a whole network go on with its other values, such as biases, which cannot be severed.
type Agent struct {
	// Weights keeps a severed edge's weight too, for when it is reconnected.
	Weights []float32
	Severed []bool
	// Rate is σ_mut, the deviation of the agent's weight mutations.
	Rate float32
	// Threshold switches off the weights of a smaller magnitude.
	Threshold float32
}

// express fills dst with the weights that act, zero for an edge that does not,
// and counts those that do.
func (a *Agent) express(dst []float32) (present int) {
	least, severed := max(math.Float32bits(max(a.Threshold, 0)), 1), a.Severed[:len(a.Weights)]
	for i, w := range a.Weights {
		var kept uint32 // on integers, this needs no branch
		if !severed[i] {
			kept = 1
		}
		if math.Float32bits(w)&^(1<<31) < least {
			kept = 0
		}
		dst[i], present = math.Float32frombits(math.Float32bits(w)&-kept), present+int(kept)
	}
	return present
}

// lacks reports whether an edge is severed or switched off.
func (a *Agent) lacks(edge int) bool {
	return a.Severed[edge] || max(a.Weights[edge], -a.Weights[edge]) < a.Threshold
}

func (a *Agent) copyFrom(parent *Agent) {
	a.Weights, a.Severed = append(a.Weights[:0], parent.Weights...), append(a.Severed[:0], parent.Severed...)
	a.Rate, a.Threshold = parent.Rate, parent.Threshold
}

// without returns the agent with some more edges severed. The two share their weights.
func (a Agent) without(edges []int) Agent {
	a.Severed = slices.Clone(a.Severed)
	for _, e := range edges {
		a.Severed[e] = true
	}
	return a
}

// A Mutation changes an agent in place. It is called from several goroutines at
// once, and must take all randomness from rng.
type Mutation interface {
	Mutate(a *Agent, rng *rand.Rand)
}

// Severance is the [Mutation] that severs and reconnects edges, each with its own
// probability. A reconnected edge gets its old weight back.
type Severance struct{ Sever, Reconnect float64 }

// Mutate implements [Mutation]. It jumps from one candidate to the next, so its
// cost follows the edges that change.
func (s Severance) Mutate(a *Agent, rng *rand.Rand) {
	p := max(s.Sever, s.Reconnect)
	if !(p > 0) {
		return
	}
	rate := -math.Log1p(-min(p, 1))
	for at := math.Floor(rng.ExpFloat64() / rate); at < float64(len(a.Severed)); at += 1 + math.Floor(rng.ExpFloat64()/rate) {
		chance, severed := s.Sever, &a.Severed[int(at)]
		if *severed {
			chance = s.Reconnect
		}
		if rng.Float64()*p < chance {
			*severed = !*severed
		}
	}
}

// WeightMutation adds N(0, |Rate|) to the weight of each edge that is not severed.
type WeightMutation struct{}

// Mutate implements [Mutation].
func (WeightMutation) Mutate(a *Agent, rng *rand.Rand) {
	if a.Rate == 0 {
		return
	}
	// Listing the edges first spares a branch that cannot be predicted.
	var connected [256]uint8
	for first := 0; first < len(a.Severed); first += len(connected) {
		n := 0
		for i, severed := range a.Severed[first:min(first+len(connected), len(a.Severed))] {
			connected[n%len(connected)] = uint8(i)
			if !severed {
				n++
			}
		}
		for _, i := range connected[:n] {
			a.Weights[first+int(i)] += a.Rate * float32(rng.NormFloat64())
		}
	}
}

// RateMutation multiplies the rate by N(1, Rate), and keeps it within ±1.
type RateMutation struct{}

// Mutate implements [Mutation].
func (RateMutation) Mutate(a *Agent, rng *rand.Rand) {
	a.Rate = max(-1, min(a.Rate*(1+a.Rate*float32(rng.NormFloat64())), 1))
}

// ThresholdMutation moves the threshold by N(0, |Rate|), and reflects it at zero.
type ThresholdMutation struct{}

// Mutate implements [Mutation].
func (ThresholdMutation) Mutate(a *Agent, rng *rand.Rand) {
	moved := a.Threshold + a.Rate*float32(rng.NormFloat64())
	a.Threshold = max(moved, -moved)
}
