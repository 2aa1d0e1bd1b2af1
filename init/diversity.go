package initializer

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Diversity gives each neuron random sources, as many as a draw from one of two
// normal distributions says, or all that the layer offers. If those are more than the network has
// edges, a random choice of them stays. These get the weights of [Standard], and all others zero.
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
		for rank, target := range rng.Perm(l.Wiring.Targets()) {
			degree := d.Second
			if float64(rank) < math.Round(d.Share*float64(l.Wiring.Targets())) {
				degree = d.First
			}
			for _, source := range drawSources(l, target, degree.draw(rng), rng) {
				s.Set(l, graph.Edge{Source: source, Target: target}, 1)
			}
		}
	}
	if err := s.drawn(c, rng); err != nil {
		return err
	}
	for _, l := range open(c) {
		if err := fillPlaced(c, l, rng); err != nil {
			return err
		}
	}
	return nil
}

// fillPlaced gives the edges of a layer that are not zero standard weights, by the fans among those alone.
func fillPlaced(c *graph.Circuit, l *graph.Layer, rng *rand.Rand) (err error) {
	placed, own := lists.Marked(lists.Map(l.Weights, func(w float32) bool { return w != 0 })), *l
	if own.Wiring, err = graph.NewWiring(l.Wiring.Sources(), l.Wiring.Targets(), lists.Pick(l.Wiring.Edges(), placed)); err != nil {
		return err
	}
	own.Weights = make([]float32, len(placed))
	Standard{}.in(c)(&own, rng)
	for i, edge := range placed {
		l.Weights[edge] = own.Weights[i]
	}
	l.ApplySigns()
	return nil
}

func (d Degree) check() error {
	return errors.Join(check.NotNegative("the mean in-degree", d.Mean), check.NotNegative("its deviation", d.Deviation))
}

func (d Degree) draw(rng *rand.Rand) int {
	return int(min(max(math.Round(d.Mean+d.Deviation*rng.NormFloat64()), 0), graph.MaxNeurons))
}
