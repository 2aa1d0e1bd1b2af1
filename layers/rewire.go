package layers

import (
	"fmt"
	"strings"

	"github.com/coppice-ml/coppice/graph"
)

// Rewire carries out all edits or, on an error, none. Weights and slots move with
// their edges, and an added edge has zero in every slot. Time and memory follow
// the new edges from the next step on.
//
// Edits that cut the last path from an input to an output give a
// [*graph.DisconnectedError], unless that is allowed.
func (n *Network) Rewire(edits []graph.Edit, allowDisconnected bool) error {
	before := n.Circuit()
	after, origins, err := before.Edited(edits)
	if err != nil {
		return err
	}
	if !allowDisconnected {
		if err := after.CheckConnected(); err != nil && before.CheckConnected() == nil {
			return err
		}
	}
	for i, s := range n.Synapses() {
		if l := after.Layers[i]; origins[i] != nil {
			s.setEdges(l.Wiring)
			s.dormant, s.dormantWeights = l.Dormant, l.DormantWeights
			s.weights.values, s.weights.grad = l.Weights, nil
			for name, slot := range s.weights.slots {
				s.weights.slots[name] = origins[i].Move(slot)
			}
			s.EnforceSigns()
		}
	}
	return nil
}

// Freeze keeps training from changing some parameters. A name is that of a
// parameter such as "hidden1.weight", that of a layer, "weights" or "biases".
func (n *Network) Freeze(names ...string) error {
	var chosen []*Param
	for _, name := range names {
		var known []string
		before := len(chosen)
		for _, s := range n.Synapses() {
			for i, p := range s.Params() {
				known = append(known, p.name)
				if name == p.name || name == s.name || name == []string{"weights", "biases"}[i] {
					chosen = append(chosen, p)
				}
			}
		}
		if len(chosen) == before {
			return fmt.Errorf("there is no parameter %q to freeze: want weights, biases, a layer, or one of %s", name, strings.Join(known, ", "))
		}
	}
	for _, p := range chosen {
		p.Frozen = true
	}
	return nil
}
