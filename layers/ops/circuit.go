package ops

import (
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Placer is an op that adds its node to a circuit, which is how initializers and pruning strategies see a network.
// Of any other op, each output may depend on each input.
type Placer interface {
	// Place returns the circuit's neuron for each element of each output, within one sample or frame.
	Place(p *Placing) [][]int
}

// A Synaptic constant is a matrix of weights that describes itself to a circuit.
type Synaptic interface {
	// Layer returns the description, without its neurons. It shares the weights.
	Layer() *graph.Layer
}

// A Placing is a node that is being added to a circuit.
type Placing struct {
	*graph.Circuit
	Node *Node
	// In has the neurons of each computed input, and nil for any other.
	In [][]int

	// isShared marks the inputs whose neurons go into other nodes as well.
	isShared []bool
	// gains has what a batch normalization has multiplied some neurons by, in the node's inputs and then in its outputs.
	gains map[int]float32
}

// Place adds the graph to a circuit, given the neurons of its first input. It returns those of its first output.
func (g *Graph) Place(c *graph.Circuit, features []int) []int { return g.place(c, features, false) }

// PlaceBeside is Place for neurons that something else may read too.
func (g *Graph) PlaceBeside(c *graph.Circuit, features []int) []int {
	return g.place(c, features, true)
}

func (g *Graph) place(c *graph.Circuit, features []int, areShared bool) []int {
	neurons, reads := map[*Value][]int{g.Inputs[0]: features}, g.Reads()
	isShared := map[*Value]bool{g.Inputs[0]: areShared || reads[g.Inputs[0]] > 1}
	gains := map[*Value]map[int]float32{}
	for _, n := range g.Nodes {
		p, known := &Placing{Circuit: c, Node: n, gains: map[int]float32{}}, c.Neurons
		for _, v := range n.In {
			p.In, p.isShared = append(p.In, neurons[v]), append(p.isShared, isShared[v])
			maps.Copy(p.gains, gains[v])
		}
		for i, out := range p.placeWithGains() {
			if len(out) > 0 && slices.Min(out) < known {
				gains[n.Out[i]] = p.gains
			}
			passesOn := len(out) > 0 && slices.Min(out) < known && slices.Contains(p.isShared, true)
			neurons[n.Out[i]], isShared[n.Out[i]] = out, reads[n.Out[i]] > 1 || passesOn
		}
	}
	return neurons[g.Outputs[0]]
}

// placeWithGains is place, and gives the new stages the gains of their sources.
func (p *Placing) placeWithGains() [][]int {
	if len(p.gains) == 0 {
		return p.place()
	}
	earlier, outputs := p.Stages(), p.place()
	for _, l := range p.Stages() {
		if l.Steps > 0 || slices.Contains(earlier, l) {
			continue
		}
		l.Gains = lists.Map(l.Sources, p.gain)
	}
	return outputs
}

func (p *Placing) gain(neuron int) float32 {
	if gain, ok := p.gains[neuron]; ok {
		return gain
	}
	return 1
}

// scale notes that the node multiplies each place along an axis of its first input by a factor.
func (p *Placing) scale(axis int, factor func(place int) float32) {
	_, length, inner := p.Node.In[0].around(axis)
	scaled := maps.Clone(p.gains)
	for i, neuron := range p.In[0] {
		if i == 0 || neuron != p.In[0][i-1] {
			scaled[neuron] = p.gain(neuron) * factor(i/inner%length)
		}
	}
	p.gains = scaled
}

// place leaves it to the op, unless that cannot or the circuit has the node's weights already.
func (p *Placing) place() [][]int {
	placer, ok := p.Node.Op.(Placer)
	switch {
	case !ok:
		return p.MixAll()
	case slices.ContainsFunc(p.Node.In, p.has):
		p.countReuses(placer)
		return p.MixAll()
	}
	return placer.Place(p)
}

// countReuses adds to tied weights the multiply-adds that they would have in a circuit of this node alone.
func (p *Placing) countReuses(placer Placer) {
	alone := &Placing{Circuit: &graph.Circuit{Neurons: p.Neurons}, Node: p.Node, In: p.In, isShared: p.isShared, gains: p.gains}
	placer.Place(alone)
	for _, l := range alone.Layers {
		if place, err := p.Find(l.Name); err == nil {
			p.Layers[place].Reuses += l.Uses()
		}
	}
}

// has reports whether a value is weights that are in the circuit.
func (p *Placing) has(v *Value) bool {
	l := layerOf(v)
	return l != nil && slices.ContainsFunc(p.Layers, func(other *graph.Layer) bool { return other.Name == l.Name })
}

// layerOf returns the description of some weights, or nil if the value is none that a circuit shows.
func layerOf(v *Value) *graph.Layer {
	if v == nil {
		return nil
	}
	if s, ok := v.Constant.(Synaptic); ok {
		return s.Layer()
	}
	return nil
}

// MixAll returns outputs of which each element depends on all inputs and weights.
func (p *Placing) MixAll() [][]int {
	all := p.sources()
	return lists.Map(p.Node.Out, func(v *Value) []int { return p.Mix(p.Node.Name, all, v.Width()) })
}

// mixChannels is MixAll for the first output, with one neuron for each place along its last axis.
func (p *Placing) mixChannels() []int {
	y := p.Node.Out[0]
	return slices.Repeat(p.Mix(p.Node.Name, p.sources(), y.RowWidth()), y.Rows())
}

// sources returns the neurons of all inputs, and the targets of all weights, which it adds if they are new.
func (p *Placing) sources() []int {
	in := slices.Concat(p.In...)
	if len(in) == 0 { // as for a node that reads only a state
		in = p.AddNeurons(1)
	}
	all := slices.Clone(in)
	for _, v := range p.Node.In {
		l := layerOf(v)
		if l == nil {
			continue
		}
		if !p.has(v) {
			p.Join(v, p.Mix(l.Name+"-input", in, l.Wiring.Sources()), p.AddNeurons(l.Wiring.Targets()), "")
		}
		place, _ := p.Find(l.Name) // which may be that of an earlier use
		all = append(all, p.Layers[place].Targets...)
	}
	return all
}

// Shows reports whether a value is weights that [Placing.Join] takes. Others, such as a dense constant, are not pruned.
func (p *Placing) Shows(weights *Value) bool { return layerOf(weights) != nil }

// Join adds a matrix of weights between some neurons, which apply an activation.
func (p *Placing) Join(weights *Value, sources, targets []int, a Activation) *graph.Layer {
	l := layerOf(weights)
	l.Sources, l.Targets = sources, targets
	if !a.IsIdentity() {
		l.Activation = string(a)
	}
	p.Layers = append(p.Layers, l)
	return l
}

// Activate notes an activation with the last layer, if it follows that one's neurons. It returns the neurons.
func (p *Placing) Activate(neurons []int, a Activation) []int {
	if a.IsIdentity() || len(p.Layers) == 0 {
		return neurons
	}
	last := p.Layers[len(p.Layers)-1]
	if Activation(last.Activation).IsIdentity() && slices.Equal(last.Targets, lists.Distinct(neurons)) {
		last.Activation, last.ActivatedBy = string(a), p.Node.Name
	}
	return neurons
}

// Driven returns n neurons, of which driven[i] is the one that gives element i of some input, and the others are new.
// If another node reads those elements too, it takes copies of them.
func (p *Placing) Driven(n int, driven []int, input int) []int {
	neurons := slices.Repeat([]int{-1}, n)
	if len(driven) > 0 {
		in := p.In[input]
		if p.isShared[input] {
			in = p.Sum(p.Node.Name+"-input", in)
		}
		for i, k := range driven {
			neurons[k] = in[i]
		}
	}
	for k := range neurons {
		if neurons[k] < 0 {
			neurons[k] = p.AddNeurons(1)[0]
		}
	}
	return neurons
}

// channels returns a neuron for each channel of the first input's images.
func (p *Placing) channels() []int { return p.along(0, p.Node.In[0].ChannelAxis()) }

// along returns a neuron for each place along an axis of some input.
func (p *Placing) along(input, axis int) []int {
	_, length, inner := p.Node.In[input].around(axis)
	return p.Channels(p.Node.Name+"-input", p.In[input], length, inner)
}

// ofRow returns a neuron for each place along the last axis of some input, which stands for all its rows.
func (p *Placing) ofRow(input int) []int { return p.along(input, p.Node.In[input].LastAxis()) }

// inImages returns the neurons of the first output, given one for each channel of its images.
func (p *Placing) inImages(channels []int) []int {
	outer, _, pixels := p.Node.Out[0].around(p.Node.Out[0].ChannelAxis())
	return slices.Repeat(lists.RepeatEach(channels, pixels), outer)
}

// Elementwise is for an op to embed, if each element of its output depends only on the same one of its first input.
// It is a [Placer] and a [Narrower].
type Elementwise struct{}

// Place implements [Placer].
func (Elementwise) Place(p *Placing) [][]int { return p.In[:1] }

// Need implements [Narrower].
func (Elementwise) Need(_ *Node, in, out []Marks) { in[0].Tie(out[0]) }
