package models

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// DefaultSteps is the number of time steps of Pircher et al.
const DefaultSteps = 25

// Recurrence holds the choices that only recurrent models have.
type Recurrence struct {
	// Cell is layers.Plain by default. It is layers.Leaky for sequences, gap junctions and shared parameters.
	Cell layers.Cell
	// Steps is [DefaultSteps] by default. For sequences it counts those of each frame, and is 1 by default.
	Steps int
	// InputNeurons receive the input: directly if they are as many as the features of a sample or
	// the channels of a sequence, and otherwise through an encoder. By default they are those of [DefaultInputs].
	InputNeurons []int
	// InputGain multiplies the encoder's starting weights. It is 1 by default.
	InputGain float64
	// OutputNeurons feed the dense read-out. By default all do.
	OutputNeurons []int
	// Stimulated, if not nil, names for each channel of a sequence the neuron that it goes to. One with an empty name is
	// mixed into the InputNeurons. Recorded names the neuron whose activity each target is, through a layers.Calcium in
	// place of the read-out. [For] sets both for a table that was read with the neurons' names.
	Stimulated, Recorded []string
	// Sequence cuts each sample into Steps equal parts, and feeds one at each step. The parts share one scaling.
	Sequence bool
	// Series, EveryStep, Mean, TimeConstant and Shared are as in layers.Dynamics. [For] sets the first two. Shared implies GraphWeights
	// and KeepSigns. The graph's gap junctions start with a mean conductance of a tenth of the leak's.
	Series, EveryStep, Mean bool
	TimeConstant            float64
	Shared                  bool

	// GraphWeights starts from the graph's own weights, scaled to the size of the
	// initializer's, and with the graph's signs where it has those. By default only its structure counts.
	GraphWeights bool
	// SpectralRadius, unless it is 0, is what the initial weights are scaled to.
	SpectralRadius float64
	// Reservoir freezes all but the read-out. As with Shared, an edge that would stay at 0 is left out.
	Reservoir bool
	// KeepSigns is Dale's law, with the signs that [SignsOf] tells of.
	KeepSigns bool
	// EdgeSigns keeps the sign of each edge's weight in the graph, and leaves its Unsigned ones free. The neurons' signs do not count.
	EdgeSigns bool
	// Rest has the resting potentials that the biases start at: one for all neurons, or one for each. By default it is
	// [RectifiedRest] for leaky ReLU cells that keep their signs.
	Rest []float64
	// Null, if not nil, replaces the graph of [Recurrent] once that is cut to the budget, as (*graph.Graph).Shuffled does.
	Null func(*graph.Graph, *rand.Rand) (*graph.Graph, error)
}

func (r Recurrence) isZero() bool { return reflect.ValueOf(r).IsZero() }

// Recurrent returns a network around any graph: an encoder if one is needed, the
// graph's neurons as a layer named recurrent, and a read-out named output. A
// budget below the graph's edges keeps those with the largest absolute weights.
func Recurrent(g *graph.Graph, c Config) (*layers.Network, error) {
	g, err := c.Wiring(g)
	if err != nil {
		return nil, err
	}
	return recurrent("recurrent", g, c)
}

// Wiring returns the graph that [Recurrent] makes of another: with its signs, cut to the budget, and replaced by any null model.
func (c Config) Wiring(g *graph.Graph) (*graph.Graph, error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	g, err := c.signed(g) // now, so that neither the budget nor the null model changes a sign
	if err != nil {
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
		return g, nil
	}
	null, err := c.Null(g, seed.Stream(c.Seed, "null model"))
	if err != nil {
		return nil, fmt.Errorf("the null model: %w", err)
	}
	return null, nil
}

func recurrent(model string, g *graph.Graph, c Config) (*layers.Network, error) {
	c.GraphWeights, c.KeepSigns = c.GraphWeights || c.Shared, c.KeepSigns || c.Shared || c.EdgeSigns
	var signs []int8
	if c.KeepSigns {
		signs = c.signs(g)
	}
	ch := &chain{Config: c}
	if c.Recorded != nil {
		ch.OutputNeurons, ch.err = c.recordedNeurons(g)
	}
	ch.addNeurons(g, signs)
	ch.addReadOut()
	return ch.recurrentNetwork(model, g)
}

// addNeurons adds the recurrent layer, behind an encoder if need be.
func (c *chain) addNeurons(g *graph.Graph, signs []int8) {
	d := layers.Dynamics{
		Cell: c.Cell, Steps: c.Steps, OutputNeurons: c.OutputNeurons, Sequence: c.Sequence, Series: c.Series, EveryStep: c.EveryStep,
		Mean: c.Mean, TimeConstant: c.TimeConstant, Gaps: c.conductances(g.Gaps), Shared: c.Shared,
	}
	if c.Series || c.Shared || g.Gaps != nil {
		d.Cell = cmp.Or(d.Cell, layers.Leaky)
	}
	d.InputNeurons = c.addInput(g)
	c.Activation = cmp.Or(c.Activation, layers.Activation(initializer.ActivationOf(c.Init)))
	c.add(layers.NewRecurrent(layers.Config{
		Name:       "recurrent",
		Wiring:     g.Wiring,
		Activation: c.Activation,
		Seed:       c.Seed,
		Neurons: layers.Neurons{
			Names:     g.Names,
			Groups:    g.Groups,
			Labels:    g.Labels,
			Signs:     signs,
			KeepSigns: c.KeepSigns,
			EdgeSigns: c.edgeSigns(g, signs),
		},
	}, d))
}

// conductances returns the gap junctions with their starting weights.
func (r Recurrence) conductances(gaps *graph.Graph) *graph.Graph {
	const mean = 0.1
	if gaps != nil {
		gaps = gaps.Keep(func(_ int, e graph.Edge) bool { return e.Source != e.Target }) // which would carry no current
	}
	if gaps == nil || gaps.Wiring.Len() == 0 {
		return nil
	}
	weights := slices.Repeat([]float64{1}, gaps.Wiring.Len())
	if r.GraphWeights && gaps.Weights != nil {
		copy(weights, gaps.Weights)
	}
	floats.Scale(mean*float64(len(weights))/cmp.Or(floats.Norm(weights, 1), 1), weights)
	return &graph.Graph{Wiring: gaps.Wiring, Weights: weights}
}

func (c *chain) addReadOut() {
	if c.Recorded != nil {
		c.add(layers.NewCalcium("calcium", len(c.Recorded), 0))
		return
	}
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
	if err := c.tune(net.Recurrent(), g); err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	edges := net.Circuit().Spent(graph.Budget{})
	if err := removeFrozenZeros(net); err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	if left := net.Circuit().Spent(graph.Budget{}); left < edges && !c.Budget.IsZero() && !c.ToBePruned {
		return nil, fmt.Errorf("%s: only %d of the budget's %d edges start with a weight, and frozen ones would stay at 0: "+
			"want a smaller budget, or another initializer", model, left, edges)
	}
	if c.encoder != nil {
		c.encoder.Weights().Frozen = c.Reservoir || !c.Series
	}
	return net, nil
}

// removeFrozenZeros removes the edges whose weights are 0 and frozen. They would be counted, and never act.
func removeFrozenZeros(net *layers.Network) error {
	var edits []graph.Edit
	for _, l := range net.Circuit().Layers {
		if !l.Frozen || l.Auxiliary && !l.Electrical {
			continue
		}
		edit := graph.Edit{Layer: l.Name}
		for i, e := range l.Wiring.All() {
			if l.Weights[i] == 0 {
				edit.Remove = append(edit.Remove, e)
			}
		}
		edits = append(edits, edit)
	}
	return net.Rewire(edits, true)
}

func (r Recurrence) tune(l *layers.Recurrent, g *graph.Graph) error {
	if r.GraphWeights {
		if g.Weights == nil && !r.Shared || !l.Wiring().Equal(g.Wiring) {
			return fmt.Errorf("the graph has no weights for the edges of layer %q to start from", l.Name())
		}
		weights := l.Weights().Values()
		var have, want float64
		for i, w := range weights {
			have, want = have+g.Weight(i)*g.Weight(i), want+float64(w)*float64(w)
		}
		setSigned(weights, g, math.Sqrt(want/cmp.Or(have, 1)))
	} else if r.KeepSigns && hasNegative(g) {
		signFreeEdges(l, g)
	}
	if err := r.setRest(l); err != nil {
		return err
	}
	for _, p := range l.Params() {
		p.Frozen = p.Frozen || r.Reservoir
	}
	if r.SpectralRadius != 0 {
		return l.ScaleToRadius(r.SpectralRadius)
	}
	return nil
}
