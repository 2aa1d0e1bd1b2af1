package evo

import (
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
)

// An anatomy turns agents into networks: [bare] ones as in the paper, or [whole] ones with any layers.
type anatomy interface {
	genome() *genome
	// founder returns an agent of the first generation.
	founder(rng *rand.Rand) Agent
	network(a *Agent) (*layers.Network, error)
	newBrain() (brain, error)
	// fingerprint tells one anatomy from another, for a checkpoint.
	fingerprint() string
}

// A brain runs one tile of agents, one in each lane, through a group of episodes.
type brain interface {
	// load puts an agent into a lane, and counts the edges that act.
	load(lane int, a *Agent) (present int, err error)
	// reset starts some episodes for the agents in the first lanes.
	reset(episodes, agents int) error
	inputs() []Values
	// think takes one step of all agents, and returns their outputs.
	think() ([]Values, error)
	// activity returns the mean magnitude of an agent's neurons over the steps that it has taken.
	activity(episode, lane, steps int) float64
}

// A genome says what the weights of an [Agent] stand for.
type genome struct {
	// The first genes are the edges of these wirings, which can be severed. Any others are further parameters.
	wirings []*graph.Wiring
	// possible is the number of edges that sparsity is a share of.
	edges, genes, possible int
	// start has the values that all agents begin with, or is nil for random ones.
	start []float32
	// signs, unless nil, has the sign that each gene must keep, or 0. frozen lists the genes that stay as they start.
	signs  []int8
	frozen []int
}

// constrain takes back what a mutation or a method may not do to an agent.
func (g *genome) constrain(a *Agent) {
	for i, sign := range g.signs {
		if a.Weights[i]*float32(sign) < 0 {
			a.Weights[i] = 0
		}
	}
	for _, i := range g.frozen {
		a.Weights[i] = g.start[i]
	}
	clear(a.Severed[g.edges:])
}

// signsOf returns for each edge the sign of its source.
func signsOf(w *graph.Wiring, ofNeurons []int8) []int8 {
	signs := make([]int8, w.Len())
	for i, e := range w.All() {
		signs[i] = ofNeurons[e.Source]
	}
	return signs
}
