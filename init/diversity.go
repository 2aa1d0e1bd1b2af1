package initializer

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
)

// Diversity gives each neuron random sources, as many as a draw from one of two
// normal distributions says, or all that the layer offers. These edges get the
// weights of [Standard], and all others zero.
type Diversity struct {
	// Share is the share of each layer's neurons whose in-degree is from First.
	Share         float64
	First, Second Degree
}

// A Degree is a normal distribution of in-degrees.
type Degree struct{ Mean, Deviation float64 }

// DenseDiversity returns equation 1 of Pircher et al.
func DenseDiversity() Diversity { return Diversity{0.35, Degree{100, 10}, Degree{50, 5}} }

// SparseDiversity returns equation 2 of Pircher et al.
func SparseDiversity() Diversity { return Diversity{0.8, Degree{8, 2}, Degree{25, 5}} }

// Init implements [Initializer].
func (d Diversity) Init(c *graph.Circuit, _ int, rng *rand.Rand) error {
	if err := errors.Join(check.Probability("the share", d.Share), d.First.check(), d.Second.check()); err != nil {
		return err
	}
	s := Structure{}
	for _, l := range open(c) {
		var edges []graph.Edge
		for rank, target := range rng.Perm(l.Wiring.Targets()) {
			degree := d.Second
			if float64(rank) < math.Round(d.Share*float64(l.Wiring.Targets())) {
				degree = d.First
			}
			for _, source := range drawSources(l, target, degree.draw(rng), rng) {
				edges = append(edges, graph.Edge{Source: source, Target: target})
			}
		}
		wiring, err := graph.NewWiring(l.Wiring.Sources(), l.Wiring.Targets(), edges)
		if err != nil {
			return err
		}
		own := graph.Layer{Wiring: wiring, Weights: make([]float32, wiring.Len()), Steps: l.Steps, Kernel: l.Kernel, Sources: l.Sources}
		standard(&own, rng)
		for i, e := range wiring.All() {
			s.Set(l, e, own.Weights[i])
		}
	}
	return s.drawn(c, rng)
}

func (d Degree) check() error {
	return errors.Join(check.NotNegative("the mean in-degree", d.Mean), check.NotNegative("its deviation", d.Deviation))
}

func (d Degree) draw(rng *rand.Rand) int {
	return int(min(max(math.Round(d.Mean+d.Deviation*rng.NormFloat64()), 0), graph.MaxNeurons))
}
