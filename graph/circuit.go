package graph

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Circuit is a whole network seen as one graph, with its neurons numbered
// across all layers. It lets one initializer, pruning strategy or analysis work
// on every architecture.
type Circuit struct {
	Neurons         int
	Inputs, Outputs []int    // the neurons that take the features and give the result
	Layers          []*Layer // in the order in which a signal meets them

	// FixedCounts asks an initializer to leave each layer its number of edges, as a budget of multiply-adds needs.
	FixedCounts bool

	// Normalized says that the network has a normalization, which sets the size of its signals.
	Normalized bool

	// Products counts the multiply-adds for one sample that have no edge, such as those of attention.
	Products int

	links []link
}

// A Layer is one weighted wiring of a [Circuit].
type Layer struct {
	Name    string
	Wiring  *Wiring
	Weights []float32 // one per edge
	Bias    []float32 // one per target, or nil

	// Activation names the function that the targets apply, such as "relu".
	Activation string
	// ActivatedBy names the later layer that applies it, such as one after a normalization, or is empty.
	ActivatedBy string

	// Dormant, unless it is nil, has the edges that are masked and may return.
	Dormant        *Wiring
	DormantWeights []float32

	// Sources and Targets give the circuit's number for each neuron of the wiring. In a convolution a
	// neuron is a channel, which is the source of each of its places in a filter. See [Layer.SourceOf].
	Sources, Targets []int
	// Names, Groups and Labels describe the targets, as in a [Graph]. Each may be nil.
	Names, Groups []string
	Labels        map[string][]string
	// Steps is the number of time steps of a recurrent layer, and 0 for any other. With
	// Series, the layer takes that many for each frame of a sequence of any length.
	Steps  int
	Series bool
	// Gates, unless it is 0, is the number of rows that lead to each target, which is then a gated cell. Targets has
	// the cells that many times over, and [Layer.Cells] has them once.
	Gates int
	// Twice says that a signal can pass two edges in one step: into a gate, and from the cell that it lets through.
	Twice bool
	// Electrical marks the gap junctions of the recurrent layer before. Each is one edge, and conducts both ways.
	Electrical bool
	// Kernel is the height and width of a convolution's filters, and zero for any other layer.
	Kernel [2]int
	// Positions, unless it is 0, is the number of places in an image, or of tokens, that the weights are applied at.
	// A neuron is then a channel, and stands for all of them.
	Positions int
	// Repeats, if above 1, is the number of times that a layer of your own applies these weights to each sample.
	Repeats int
	// Reuses counts the multiply-adds of an edge in the further operations that its weights are tied to.
	Reuses int
	// Clamped says that a recurrent layer's input replaces its input neurons' state.
	Clamped bool
	// Gains, if not nil, has for each of Sources what a batch normalization multiplies it by on its way here.
	Gains []float32
	// Signs, if not nil, has for each source the sign that its outgoing weights
	// start with: +1, -1, or 0 for either.
	Signs []int8

	// Auxiliary marks an encoder or read-out, which budgets and pruning leave out.
	Auxiliary bool
	// Given marks a wiring that is part of the model, such as a connectome, and
	// not a random stand-in. Initializers that draw edges draw them from it.
	Given bool
	// Frozen marks weights that neither initializers nor training change.
	Frozen bool

	coupling bool
}

// Hops returns the number of edges that a signal can pass in the layer.
func (l *Layer) Hops() int {
	if l.Series {
		return len(l.Cells())
	}
	if l.Clamped {
		return l.Steps
	}
	if l.Twice {
		return 2 * (l.Steps - 1)
	}
	if l.Steps > 0 {
		return l.Steps - 1 // the first step takes the input in
	}
	return 1
}

// Uses returns the multiply-adds that an edge costs for one sample: one for each time step or position, and each
// repeat and reuse. An edge of an embedding counts once.
func (l *Layer) Uses() int { return max(l.Steps, l.Positions, 1)*max(l.Repeats, 1) + l.Reuses }

// SourceOf returns the place of an edge's source in Sources, and in what [Batch.Inputs] gives. That is
// e.Source, except in a convolution with groups, where those lists have a run for each group.
func (l *Layer) SourceOf(e Edge) int {
	n := l.Wiring.Sources()
	if len(l.Sources) <= n {
		return e.Source
	}
	return e.Target*(len(l.Sources)/n)/l.Wiring.Targets()*n + e.Source
}

// Shape returns the wiring's shape, with the kernel.
func (l *Layer) Shape() Shape { return Shape{l.Wiring.Sources(), l.Wiring.Targets(), l.Kernel} }

// ApplySigns gives each weight the sign of its source, where that has one.
func (l *Layer) ApplySigns() {
	for i, source := range l.Wiring.source {
		if l.Signs != nil && l.Weights[i]*float32(l.Signs[source]) < 0 {
			l.Weights[i] = -l.Weights[i]
		}
	}
}

// NegativeShare returns the share of the layer's weights that are inhibitory.
func (l *Layer) NegativeShare() float64 {
	negative := 0
	for _, w := range l.Weights {
		if w < 0 {
			negative++
		}
	}
	return float64(negative) / float64(max(len(l.Weights), 1))
}

// AddNeurons adds n neurons, and returns their numbers.
func (c *Circuit) AddNeurons(n int) []int {
	first := c.Neurons
	c.Neurons += n
	return lists.Map(lists.Indices(n), func(i int) int { return first + i })
}

// Find returns the place of a layer in Layers.
func (c *Circuit) Find(name string) (int, error) {
	names := lists.Map(c.Layers, func(l *Layer) string { return l.Name })
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("there is no layer %q with edges, want one of %q", name, names)
}

// IsRecurrent reports whether any layer is.
func (c *Circuit) IsRecurrent() bool {
	return slices.ContainsFunc(c.Layers, func(l *Layer) bool { return l.Steps > 0 })
}

// IsConvolutional reports whether any layer is.
func (c *Circuit) IsConvolutional() bool {
	return slices.ContainsFunc(c.Layers, func(l *Layer) bool { return l.Kernel != [2]int{} })
}

// HasPositions reports whether any layer is convolutional, or applies to each of some tokens.
func (c *Circuit) HasPositions() bool {
	return slices.ContainsFunc(c.Layers, func(l *Layer) bool { return l.Positions > 0 })
}

// Budgeted returns the layers whose edges a budget covers.
func (c *Circuit) Budgeted() []*Layer {
	return slices.DeleteFunc(slices.Clone(c.Layers), func(l *Layer) bool { return l.Auxiliary })
}

// A Size counts what the budgeted layers of a circuit hold.
type Size struct {
	Neurons  int `json:"neurons"`
	Edges    int `json:"edges"`
	Possible int `json:"possible_edges"`
	// MultiplyAdds are those of the edges for one sample's prediction, and [Circuit.Products].
	MultiplyAdds int `json:"multiply_adds,omitempty"`
	// Unbudgeted are the multiply-adds of the other layers, such as a recurrent model's encoder and read-out.
	Unbudgeted int `json:"unbudgeted_multiply_adds,omitempty"`
}

// Density returns the share of possible edges that are present.
func (s Size) Density() float64 { return float64(s.Edges) / float64(max(s.Possible, 1)) }

// MeanDegree returns the number of edges for each neuron.
func (s Size) MeanDegree() float64 { return float64(s.Edges) / float64(max(s.Neurons, 1)) }

// Size returns the size of the budgeted layers.
func (c *Circuit) Size() Size {
	s := Size{Neurons: len(c.budgetedNeurons()), MultiplyAdds: c.Products}
	for _, l := range c.Budgeted() {
		s.Edges += l.Wiring.Len()
		s.Possible += l.Wiring.Possible()
		s.MultiplyAdds += l.Wiring.Len() * l.Uses()
	}
	s.Unbudgeted = c.Products + lists.Sum(c.Layers, func(l *Layer) int { return l.Wiring.Len() * l.Uses() }) - s.MultiplyAdds
	return s
}

// budgetedNeurons returns the neurons of the budgeted layers in ascending order, without mere meeting points of links.
func (c *Circuit) budgetedNeurons() []int {
	belongs := c.ends(c.Budgeted())
	for _, l := range c.links {
		for _, n := range l.Targets {
			belongs[n] = belongs[n] && l.Sources[0] > n // else the link made it
		}
	}
	return lists.Marked(belongs)
}

// ends marks the sources and targets of some layers.
func (c *Circuit) ends(layers []*Layer) []bool {
	return mark(c.Neurons, lists.Flat(layers, func(l *Layer) []int { return slices.Concat(l.Sources, l.Targets) }))
}

// Graph returns the budgeted layers and the links as one weighted graph, and the circuit's
// number for each of its neurons. A neuron without a group of its own has that of the
// layer that it is a target of, or else "input".
func (c *Circuit) Graph() (g *Graph, neurons []int, err error) {
	drawn := c.skeleton()
	neurons = lists.Marked(c.ends(drawn))
	place := make([]int, c.Neurons)
	for i, n := range neurons {
		place[n] = i
	}
	var b Builder
	for _, l := range drawn {
		for i, e := range l.Wiring.All() {
			b.Add(place[l.Sources[l.SourceOf(e)]], place[l.Targets[e.Target]], float64(l.Weights[i]))
		}
	}
	if g, err = b.Graph(len(neurons)); err != nil {
		return nil, nil, err
	}
	cells := c.Cells()
	g.Names, g.Groups = lists.Pick(cells.Names, neurons), lists.Pick(cells.Groups, neurons)
	return g, neurons, nil
}

// Cells returns all neurons of the circuit, by its numbers, with their names, groups and labels, and without edges.
// A neuron that has no name of its own is "LAYER.NUMBER" or "input.NUMBER", in the group of that layer.
func (c *Circuit) Cells() *Graph {
	g := &Graph{Wiring: newEmpty(c.Neurons, c.Neurons), Names: make([]string, c.Neurons), Groups: make([]string, c.Neurons)}
	g.Wiring.finish()
	for i, n := range c.Inputs {
		g.Names[n], g.Groups[n] = fmt.Sprint("input.", i), "input"
	}
	for _, l := range lists.Filter(slices.Concat(c.skeleton(), c.Layers), func(l *Layer) bool { return !l.Electrical }) {
		for i, n := range l.Cells() {
			g.Names[n], g.Groups[n] = fmt.Sprint(l.cellsName(), ".", i), l.cellsName()
		}
		scatter(g.Names, l.Targets, l.Names)
		scatter(g.Groups, l.Targets, l.Groups)
		for heading, labels := range l.Labels {
			if g.Labels == nil {
				g.Labels = map[string][]string{}
			}
			if g.Labels[heading] == nil {
				g.Labels[heading] = make([]string, c.Neurons)
			}
			scatter(g.Labels[heading], l.Targets, labels)
		}
	}
	return g
}

func scatter(dst []string, places []int, values []string) {
	for i, v := range values {
		dst[places[i]] = v
	}
}
