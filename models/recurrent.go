package models

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// DefaultSteps is the number of time steps of Pircher et al.
const DefaultSteps = 25

// Recurrence holds the choices that only recurrent models have.
type Recurrence struct {
	// Steps is [DefaultSteps] by default.
	Steps int
	// InputNeurons receive the input: directly if they are as many as the
	// features, and otherwise through a fixed random encoder. By default they are
	// one for each feature, the first by the length and then the spelling of their
	// names, or all if there are too few for that.
	InputNeurons []int
	// OutputNeurons feed the dense read-out. By default all do.
	OutputNeurons []int
	// Sequence cuts each sample into Steps equal parts, and feeds one at each
	// step, to as many input neurons.
	Sequence bool

	// GraphWeights starts from the graph's own weights, scaled to the size of the
	// initializer's. By default only its structure counts.
	GraphWeights bool
	// SpectralRadius, unless it is 0, is what the initial weights are scaled to.
	SpectralRadius float64
	// Reservoir freezes the recurrent weights and biases.
	Reservoir bool
	// KeepSigns is Dale's law. A neuron's sign is that of the sum of its weights
	// with GraphWeights; otherwise a random 20% to 30% of the neurons are inhibitory.
	KeepSigns bool
	// Null, if not nil, replaces the graph of [Recurrent] once that is cut to the budget, as (*graph.Graph).Shuffled does.
	Null func(*graph.Graph, *rand.Rand) (*graph.Graph, error)
}

func (r Recurrence) isZero() bool {
	return r.Steps == 0 && r.InputNeurons == nil && r.OutputNeurons == nil && r.SpectralRadius == 0 && r.Null == nil &&
		!r.Sequence && !r.GraphWeights && !r.Reservoir && !r.KeepSigns
}

// Recurrent returns a network around any graph: an encoder if one is needed, the
// graph's neurons as a layer named recurrent, and a read-out named output. A
// budget below the graph's edges keeps those with the largest absolute weights.
func Recurrent(g *graph.Graph, c Config) (*layers.Network, error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	if !c.Budget.IsZero() && !c.ToBePruned {
		edges, err := c.Budget.Count(g.Wiring.Possible(), g.Len())
		if err != nil {
			return nil, err
		}
		if edges > g.Wiring.Len() || edges < g.Wiring.Len() && g.Weights == nil {
			return nil, fmt.Errorf("a budget of %v does not fit the graph: want its %d edges, fewer if it has weights to choose by, or pruning",
				c.Budget, g.Wiring.Len())
		}
		strengths := make([]float64, g.Wiring.Len())
		for i := range strengths {
			strengths[i] = math.Abs(g.Weight(i))
		}
		kept := graph.Top(strengths, edges)
		g = g.Keep(func(i int, _ graph.Edge) bool { return kept[i] })
	}
	if c.Null == nil {
		return recurrent("recurrent", g, c)
	}
	null, err := c.Null(g, seed.Stream(c.Seed, "null model"))
	if err != nil {
		return nil, fmt.Errorf("the null model: %w", err)
	}
	return recurrent("recurrent", null, c)
}

func recurrent(model string, g *graph.Graph, c Config) (*layers.Network, error) {
	ch := &chain{Config: c}
	ch.addNeurons(g, ch.signs(g, c.KeepSigns))
	ch.addReadOut()
	return ch.recurrentNetwork(model, g)
}

// signs returns the neurons' signs, or nil if they are not wanted.
func (c *chain) signs(g *graph.Graph, wanted bool) []int8 {
	if !wanted {
		return nil
	}
	signs := slices.Repeat([]int8{1}, g.Len())
	if c.GraphWeights {
		sums := make([]float64, g.Len())
		for i, e := range g.Wiring.All() {
			sums[e.Source] += g.Weight(i)
		}
		for n, sum := range sums {
			signs[n] = int8(math.Copysign(1, sum))
		}
		return signs
	}
	rng := seed.Stream(c.Seed, "signs")
	for _, n := range graph.Sample(g.Len(), int(math.Round((0.2+0.1*rng.Float64())*float64(g.Len()))), rng) {
		signs[n] = -1
	}
	return signs
}

// addNeurons adds the recurrent layer, behind an encoder if need be.
func (c *chain) addNeurons(g *graph.Graph, signs []int8) {
	d := layers.Dynamics{Steps: cmp.Or(c.Steps, DefaultSteps), InputNeurons: c.InputNeurons, OutputNeurons: c.OutputNeurons, Sequence: c.Sequence}
	features := c.inputs()
	if c.Sequence {
		features /= max(d.Steps, 1)
	}
	if d.InputNeurons == nil {
		d.InputNeurons = lists.Indices(g.Len())
		if features <= g.Len() { // by name, so that the order in a file does not matter
			byName := func(a, b int) int { return cmp.Or(len(g.Name(a))-len(g.Name(b)), cmp.Compare(g.Name(a), g.Name(b))) }
			slices.SortStableFunc(d.InputNeurons, byName)
			d.InputNeurons = d.InputNeurons[:max(features, 0)]
		}
	}
	switch fed := len(d.InputNeurons); {
	case c.Sequence && fed*d.Steps != c.inputs():
		c.err = fmt.Errorf("a sequence of %d steps for %d input neurons has %d values, want the %d features of a sample",
			d.Steps, fed, fed*d.Steps, c.inputs())
	case fed != features && fed > 0:
		c.addEncoder(fed)
	}
	if _, ok := c.Init.(initializer.IRNN); ok {
		c.Activation = cmp.Or(c.Activation, layers.ReLU)
	}
	c.add(layers.NewRecurrent(layers.Config{
		Name: "recurrent", Wiring: g.Wiring, Activation: c.Activation, Seed: c.Seed,
		Neurons: layers.Neurons{Names: g.Names, Signs: signs, KeepSigns: c.KeepSigns},
	}, d))
}

// addEncoder adds the paper's encoder, which is the same in every run.
func (c *chain) addEncoder(outputs int) {
	c.add(layers.NewSparse(layers.Config{
		Name: "encoder", Inputs: c.inputs(), Outputs: outputs, NoBias: true, Frozen: true, Auxiliary: true,
		Init: initializer.PerLayer(func(l *graph.Layer, rng *rand.Rand) {
			for i := range l.Weights {
				l.Weights[i] = 0.1*rng.Float32() - 0.05
			}
		}),
	}))
}

func (c *chain) addReadOut() {
	c.dropout()
	if c.err == nil {
		c.add(layers.NewSparse(layers.Config{Name: "output", Inputs: c.layers[len(c.layers)-1].Outputs(), Outputs: c.outputs(), Auxiliary: true}))
	}
}

// recurrentNetwork is network, followed by what Recurrence asks of the weights.
func (c *chain) recurrentNetwork(model string, g *graph.Graph) (*layers.Network, error) {
	net, err := c.network(model)
	if err != nil {
		return nil, err
	}
	for _, l := range c.layers {
		if l, ok := l.(*layers.Recurrent); ok {
			if err := c.tune(l, g); err != nil {
				return nil, fmt.Errorf("%s: %w", model, err)
			}
		}
	}
	return net, nil
}

func (r Recurrence) tune(l *layers.Recurrent, g *graph.Graph) error {
	if r.GraphWeights {
		if g.Weights == nil || !l.Wiring().Equal(g.Wiring) {
			return fmt.Errorf("the graph has no weights for the edges of layer %q to start from", l.Name())
		}
		weights := l.Weights().Values()
		var have, want float64
		for i, w := range weights {
			have, want = have+g.Weights[i]*g.Weights[i], want+float64(w)*float64(w)
		}
		for i := range weights {
			weights[i] = float32(g.Weights[i] * math.Sqrt(want/cmp.Or(have, 1)))
		}
		l.EnforceSigns()
	}
	for _, p := range l.Params() {
		p.Frozen = r.Reservoir
	}
	if r.SpectralRadius != 0 {
		return l.ScaleToRadius(r.SpectralRadius)
	}
	return nil
}
