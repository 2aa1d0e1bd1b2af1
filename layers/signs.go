package layers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Neurons is what a layer knows about its neurons besides their edges.
type Neurons struct {
	// Names, if not nil, has a name for each target.
	Names []string `json:"names,omitempty"`
	// Groups and Labels, if not nil, have the targets' cell types and what else is known of them, as in a graph.Graph.
	Groups []string            `json:"neuron_groups,omitempty"`
	Labels map[string][]string `json:"neuron_labels,omitempty"`
	// Signs, if not nil, has for each source the sign that its outgoing weights
	// start with: +1, -1, or 0 for either.
	Signs []int8 `json:"signs,omitempty"`
	// KeepSigns is Dale's law: a weight that training would give the other sign
	// stops at zero.
	KeepSigns bool `json:"keep_signs,omitempty"`
	// EdgeSigns has a source, a target and a sign for some edges. Under KeepSigns, each keeps that in place of its source's.
	EdgeSigns [][3]int `json:"edge_signs,omitempty"`
}

func (n Neurons) check(w *graph.Wiring) error {
	switch {
	case n.Names != nil && len(n.Names) != w.Targets():
		return fmt.Errorf("there are %d names, want one for each of the %d neurons", len(n.Names), w.Targets())
	case (n.Signs != nil || n.KeepSigns) && len(n.Signs) != w.Sources():
		return fmt.Errorf("there are %d signs, want one for each of the %d sources", len(n.Signs), w.Sources())
	case n.Signs != nil && (slices.Min(n.Signs) < -1 || slices.Max(n.Signs) > 1):
		return fmt.Errorf("the signs range from %d to %d, want -1, 0 or 1", slices.Min(n.Signs), slices.Max(n.Signs))
	}
	for _, e := range n.EdgeSigns {
		if min(e[0], e[1]) < 0 || e[0] >= w.Sources() || e[1] >= w.Targets() || e[2] < -1 || e[2] > 1 {
			return fmt.Errorf("an edge's source, target and sign are %v, want two of the layer's neurons, and -1, 0 or 1", e)
		}
	}
	for _, labels := range append(slices.Collect(maps.Values(n.Labels)), n.Groups) {
		if labels != nil && len(labels) != w.Targets() {
			return fmt.Errorf("there are %d groups or labels, want one for each of the %d neurons", len(labels), w.Targets())
		}
	}
	return nil
}

func (n Neurons) clone() Neurons {
	return n.with(slices.Clone[[]string], slices.Clone(n.Signs))
}

// with returns the neurons with other signs, and with a function of each list about the targets.
func (n Neurons) with(change func([]string) []string, signs []int8) Neurons {
	other := Neurons{change(n.Names), change(n.Groups), maps.Clone(n.Labels), signs, n.KeepSigns, slices.Clone(n.EdgeSigns)}
	for heading, labels := range n.Labels {
		other.Labels[heading] = change(labels)
	}
	return other
}

// Neurons returns the names and signs of the layer's neurons.
func (s *Synapses) Neurons() Neurons { return s.neurons.clone() }

// EnforceSigns is [Synapses.EnforceSigns] for weights with a wiring. For gains that
// cell types share, it brings the weights up to date. For other parameters it does nothing.
func (p *Param) EnforceSigns() {
	if p.synapses != nil {
		p.synapses.EnforceSigns()
	} else if p.gains != nil {
		p.gains.apply()
	}
}

// EnforceSigns sets to zero each weight that breaks Dale's law, if the layer
// keeps signs. Training calls it after each step. In a graph of your own, the
// layer does so before each run; call it once more after the last step.
func (s *Synapses) EnforceSigns() {
	for i, sign := range s.keptSigns {
		if s.weights.values[i]*float32(sign) < 0 {
			s.weights.values[i] = 0
		}
	}
}

// KeptSigns returns the sign that each edge of the wiring must keep, or 0 for either. It is nil if the layer keeps none.
func (s *Synapses) KeptSigns() []int8 { return slices.Clone(s.keptSigns) }

// signsOf is [Synapses.KeptSigns] for any wiring between the neurons.
func (n Neurons) signsOf(w *graph.Wiring) []int8 {
	if !n.KeepSigns {
		return nil
	}
	signs := make([]int8, w.Len())
	for i, e := range w.All() {
		signs[i] = n.Signs[e.Source]
	}
	for _, e := range n.EdgeSigns {
		if i, ok := w.Find(graph.Edge{Source: e[0], Target: e[1]}); ok {
			signs[i] = int8(e[2])
		}
	}
	return signs
}

// between returns the part that two ascending lists of neurons have.
func (n Neurons) between(sources, targets []int) Neurons {
	part := n.with(func(all []string) []string { return lists.Pick(all, targets) }, lists.Pick(n.Signs, sources))
	part.EdgeSigns = nil
	for _, e := range n.EdgeSigns {
		source, hasSource := slices.BinarySearch(sources, e[0])
		if target, hasTarget := slices.BinarySearch(targets, e[1]); hasSource && hasTarget {
			part.EdgeSigns = append(part.EdgeSigns, [3]int{source, target, e[2]})
		}
	}
	return part
}
