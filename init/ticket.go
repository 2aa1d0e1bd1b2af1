package initializer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
)

// WinningTicket takes the strongest edges of a trained network, with the weights
// and biases that they had earlier. All other weights are zero.
type WinningTicket struct {
	// Trained chooses the edges. It may have learned from other data.
	Trained *graph.Circuit
	// Rewound is the same network at its start or a later time. It may be Trained.
	Rewound *graph.Circuit
	// Budget is the number of edges in the ticket, by default the network's budget.
	Budget graph.Budget
}

// Init implements [Initializer].
func (t WinningTicket) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	s, err := strongest(c, t.Trained, t.Budget, budget)
	if err != nil {
		return err
	}
	for _, l := range open(c) {
		rewound, err := counterpart(t.Rewound, l)
		if err != nil {
			return err
		}
		for e := range s[l.Name] {
			s[l.Name][e] = weightOf(rewound, e)
		}
		copy(l.Bias, rewound.Bias)
	}
	readOuts(c, t.Rewound, rng, func(l, from *graph.Layer) {
		for i, e := range l.Wiring.All() {
			l.Weights[i] = weightOf(from, e)
		}
		copy(l.Bias, from.Bias)
	})
	return s.Place(c, rng)
}

// Implantation takes only the structure of a trained network: its strongest
// edges and their signs. They get one common magnitude, and then all weights get
// normal noise of a tenth of it. A read-out keeps its signs too, at its usual scale.
type Implantation struct {
	// Trained and Budget are as in [WinningTicket].
	Trained *graph.Circuit
	Budget  graph.Budget
	// Strength is the magnitude: by default 0.1, and in a recurrent network
	// 0.5 / √(mean in-degree).
	Strength float64
	// Noise is the deviation of the noise over that magnitude, 0.1 by default.
	Noise float64
}

// Init implements [Initializer].
func (m Implantation) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	s, err := strongest(c, m.Trained, m.Budget, budget)
	if err = errors.Join(err, check.NotNegative("the strength", m.Strength)); err == nil {
		err = s.Place(c, rng)
	}
	if err != nil {
		return err
	}
	implant := func(trained float32, strength float64) float32 {
		return float32(strength * (float64(cmp.Compare(trained, 0)) + rng.NormFloat64()*cmp.Or(m.Noise, 0.1)))
	}
	strength := 0.1
	if i := slices.IndexFunc(c.Layers, func(l *graph.Layer) bool { return l.Steps > 0 }); i >= 0 {
		strength = recurrentScale(len(s[c.Layers[i].Name]), c.Layers[i].Wiring.Targets())
	}
	for _, l := range open(c) {
		for i, w := range l.Weights {
			l.Weights[i] = implant(w, cmp.Or(m.Strength, strength))
		}
	}
	readOuts(c, m.Trained, rng, func(l, from *graph.Layer) {
		for i, e := range l.Wiring.All() {
			l.Weights[i] = implant(weightOf(from, e), math.Sqrt(2/float64(l.Wiring.Sources()+l.Wiring.Targets())))
		}
	})
	return nil
}

// strongest returns the trained network's edges of the largest magnitude, over all layers.
func strongest(c, trained *graph.Circuit, own graph.Budget, budget int) (Structure, error) {
	if !own.IsZero() {
		var err error
		if budget, err = c.Count(own); err != nil {
			return nil, err
		}
	}
	s := Structure{}
	for _, layers := range rivals(c) {
		edges := budget
		if c.FixedCounts {
			edges = min(budget, countEdges(open(c))) * countEdges(layers) / max(countEdges(open(c)), 1)
		}
		if err := s.addStrongest(layers, trained, edges); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s Structure) addStrongest(layers []*graph.Layer, trained *graph.Circuit, edges int) error {
	var parents []*graph.Layer
	var magnitudes []float64
	for _, l := range layers {
		parent, err := counterpart(trained, l)
		if err != nil {
			return err
		}
		parents = append(parents, parent)
		for _, w := range parent.Weights {
			magnitudes = append(magnitudes, math.Abs(float64(w)))
		}
	}
	chosen := graph.Top(magnitudes, edges)
	for _, l := range parents {
		for i, e := range l.Wiring.All() {
			if chosen[i] {
				s.Set(l, e, l.Weights[i])
			}
		}
		chosen = chosen[l.Wiring.Len():]
	}
	return nil
}

// counterpart returns the layer of an earlier network that has l's name and shape.
func counterpart(earlier *graph.Circuit, l *graph.Layer) (*graph.Layer, error) {
	if earlier == nil {
		return nil, errors.New("the earlier network is nil")
	}
	i, err := earlier.Find(l.Name)
	if err != nil {
		return nil, fmt.Errorf("the earlier network is another model: %w", err)
	}
	from := earlier.Layers[i]
	if got, want := from.Wiring.Shape(), l.Wiring.Shape(); got != want {
		return nil, fmt.Errorf("the earlier network's layer %q is %d → %d, want %d → %d",
			l.Name, got.Sources, got.Targets, want.Sources, want.Targets)
	}
	if from.Names != nil && l.Names != nil && !slices.Equal(from.Names, l.Names) {
		return nil, fmt.Errorf("the earlier network's layer %q has other neurons, want the same names in the same order", l.Name)
	}
	return from, nil
}

// readOuts fills the layers outside the budget from an earlier network or, where
// its data gave them another shape, with standard weights.
func readOuts(c, earlier *graph.Circuit, rng *rand.Rand, fill func(l, from *graph.Layer)) {
	for _, l := range c.Layers {
		if !l.Auxiliary || l.Frozen {
			continue
		}
		if from, err := counterpart(earlier, l); err == nil {
			fill(l, from)
		} else {
			standard(l, rng)
		}
	}
}

// weightOf returns the weight of an edge, which is zero if it is absent.
func weightOf(l *graph.Layer, e graph.Edge) float32 {
	if i, ok := l.Wiring.Find(e); ok {
		return l.Weights[i]
	}
	return 0
}
