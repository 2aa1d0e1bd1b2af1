package layers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Rewire carries out all edits or, on an error, none. Weights and slots move with
// their edges, and an added edge has zero in every slot. Time and memory follow
// the new edges from the next step on.
//
// Edits that cut the last path from an input to an output give a
// [*graph.DisconnectedError], unless that is allowed.
func (n *Network) Rewire(edits []graph.Edit, allowDisconnected bool) error {
	return rewire(n.Circuit(), n.synapses, edits, allowDisconnected)
}

func rewire(before *graph.Circuit, synapses []*Synapses, edits []graph.Edit, allowDisconnected bool) error {
	if slices.ContainsFunc(synapses, (*Synapses).IsQuantized) {
		return ErrQuantized
	}
	after, origins, err := before.Edited(edits)
	if err != nil {
		return err
	}
	if !allowDisconnected {
		if err := after.CheckConnected(); err != nil && before.CheckConnected() == nil {
			return err
		}
	}
	for i, s := range synapses {
		if l := after.Layers[i]; origins[i] != nil {
			s.setEdges(l.Wiring)
			s.dormant, s.dormantWeights = l.Dormant, l.DormantWeights
			s.weights.values, s.weights.grad = l.Weights, nil
			copy(s.biasValues(), l.Bias)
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
	params := lists.Filter(n.Params(), func(p *Param) bool { return p.role != Statistic })
	for _, name := range names {
		named := lists.Filter(params, func(p *Param) bool {
			isOwn := name == p.name || name == p.name[:max(0, strings.LastIndex(p.name, "."))]
			return isOwn || name == "weights" && p.role == Weights || name == "biases" && p.role == Bias
		})
		named = append(named, paramsOf(lists.Filter(within(n.body), isNamed(name)))...)
		named = append(named, lists.Flat(lists.Filter(n.synapses, func(s *Synapses) bool { return s.name == name }), (*Synapses).Params)...)
		if len(named) == 0 {
			return fmt.Errorf("there is no parameter %q to freeze: want weights, biases, a layer, or one of %s",
				name, strings.Join(lists.Map(params, (*Param).Name), ", "))
		}
		chosen = append(chosen, named...)
	}
	for _, p := range chosen {
		p.Frozen = true
	}
	for _, p := range params { // shared weights train through their gains
		if p.gains != nil && slices.Contains(chosen, p.gains.layer.weights) {
			p.Frozen = true
		}
	}
	return nil
}
