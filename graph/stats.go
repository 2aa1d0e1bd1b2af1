package graph

import (
	"context"
	"math/rand/v2"
	"slices"
)

// Stats are the metrics of a graph, together.
type Stats struct {
	Nodes int `json:"nodes"`
	// Edges are distinct and directed: an undirected pair counts twice, a loop once.
	Edges int `json:"edges"`
	// Pairs counts the joined pairs whatever the direction, loops included.
	Pairs    int `json:"pairs"`
	Loops    int `json:"loops"`
	Isolated int `json:"isolated"`
	Negative int `json:"negative_edges"`

	WeightSum    float64 `json:"weight_sum"`
	Density      float64 `json:"density"`
	MeanDegree   float64 `json:"mean_degree"`
	MaxInDegree  int     `json:"max_in_degree"`
	MaxOutDegree int     `json:"max_out_degree"`

	Clustering     float64 `json:"clustering"`
	Paths          Paths   `json:"paths"`
	SmallWorldness float64 `json:"small_worldness"`

	WeakComponents   int `json:"weak_components"`
	LargestWeak      int `json:"largest_weak_component"`
	StrongComponents int `json:"strong_components"`
	LargestStrong    int `json:"largest_strong_component"`
}

// Stats measures the graph. The random source serves [Graph.Paths] and [Graph.SmallWorldness].
func (g *Graph) Stats(ctx context.Context, rng *rand.Rand) (s Stats, err error) {
	if err := g.Check(); err != nil {
		return Stats{}, err
	}
	w, in, out := g.Wiring, g.Wiring.InDegrees(), g.Wiring.OutDegrees()
	u := g.Undirected()
	weak, strong := u.StrongComponents(), g.StrongComponents()
	s = Stats{
		Nodes: g.Len(), Edges: w.Len(), Density: w.Density(), MeanDegree: float64(w.Len()) / float64(g.Len()),
		MaxInDegree: slices.Max(in), MaxOutDegree: slices.Max(out), Clustering: u.clustering(),
		WeakComponents: len(weak), LargestWeak: len(weak[0]), StrongComponents: len(strong), LargestStrong: len(strong[0]),
	}
	for i, e := range w.All() {
		s.WeightSum += g.Weight(i)
		if g.Weight(i) < 0 {
			s.Negative++
		}
		if e.Source == e.Target {
			s.Loops++
		}
	}
	s.Pairs = s.Loops + u.Wiring.Len()/2
	for n := range in {
		if in[n]+out[n] == 0 {
			s.Isolated++
		}
	}
	if s.Paths, err = g.Paths(ctx, rng); err != nil {
		return Stats{}, err
	}
	s.SmallWorldness, err = smallWorldness(ctx, u, s.Clustering, rng)
	return s, err
}
