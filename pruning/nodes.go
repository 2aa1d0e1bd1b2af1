package pruning

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/tensors"
)

// maskedNodes are a user's nodes as the host of a pruner.
type maskedNodes struct {
	solver gorgonia.Solver
	nodes  gorgonia.Nodes // the weights, then the biases
	// memory and gradients have each node's elements, snapshots a copy of them.
	memory, gradients, snapshots [][]float32

	shadow  graph.Circuit
	slots   []map[string][]float32
	removed [][]int // each weight node's masked elements
}

// A forgetter is a solver whose moments can be cleared.
type forgetter interface {
	Forget(node gorgonia.Valuer, elements []int)
	Restart(node gorgonia.Valuer)
}

func newMaskedNodes(config MaskConfig) (*maskedNodes, error) {
	m := &maskedNodes{solver: config.Solver, nodes: slices.Concat(config.Weights, config.Biases)}
	if slices.Contains(m.nodes, nil) {
		return nil, fmt.Errorf("node %d is nil", slices.Index(m.nodes, nil))
	}
	if err := m.readValues(); err != nil {
		return nil, err
	}
	for _, node := range config.Weights {
		if _, err := m.shadow.Find(node.Name()); err == nil || node.Dims() < 2 {
			return nil, fmt.Errorf("node %q has shape %v, want a matrix or filter with a name of its own", node.Name(), node.Shape())
		}
		shape := graph.Shape{Sources: node.Shape().TotalSize() / node.Shape()[0], Targets: node.Shape()[0]}
		if node.Dims() == 2 {
			shape = graph.Shape{Sources: shape.Targets, Targets: shape.Sources}
		} else if node.Dims() == 4 {
			shape.Kernel = [2]int(node.Shape()[2:])
		}
		if err := m.addLayer(node.Name(), shape); err != nil {
			return nil, fmt.Errorf("node %q: %w", node.Name(), err)
		}
	}
	return m, nil
}

// addLayer chains a layer to the last one if its sources can be that one's
// targets, each repeated for the places in a filter or a flattened image.
// Otherwise it starts a chain of its own.
func (m *maskedNodes) addLayer(name string, shape graph.Shape) error {
	wiring, err := graph.Full(shape.Sources, shape.Targets)
	if err != nil {
		return err
	}
	c, l := &m.shadow, &graph.Layer{Name: name, Wiring: wiring, Kernel: shape.Kernel}
	if last := len(c.Layers) - 1; last >= 0 && shape.Sources%len(c.Layers[last].Targets) == 0 {
		feeding := c.Layers[last].Targets
		c.Outputs = c.Outputs[:len(c.Outputs)-len(feeding)]
		l.Sources = lists.Map(lists.Indices(shape.Sources), func(s int) int { return feeding[s*len(feeding)/shape.Sources] })
	} else {
		l.Sources = c.AddNeurons(shape.Sources)
		c.Inputs = append(c.Inputs, l.Sources...)
	}
	l.Targets = c.AddNeurons(shape.Targets)
	c.Layers, c.Outputs = append(c.Layers, l), append(c.Outputs, l.Targets...)
	m.slots, m.removed = append(m.slots, map[string][]float32{}), append(m.removed, nil)
	return nil
}

// elements returns the place of each edge in a weight node's memory.
func (m *maskedNodes) elements(layer int, edges *graph.Wiring) []int {
	places, isMatrix := make([]int, edges.Len()), m.nodes[layer].Dims() == 2
	for i, e := range edges.All() {
		places[i] = e.Target*edges.Sources() + e.Source
		if isMatrix {
			places[i] = e.Source*edges.Targets() + e.Target
		}
	}
	return places
}

func (m *maskedNodes) readValues() (err error) {
	m.memory = make([][]float32, len(m.nodes))
	for i, node := range m.nodes {
		if m.memory[i], err = tensors.Memory(node.Value()); err != nil {
			return fmt.Errorf("node %q: %w", node.Name(), err)
		}
	}
	return nil
}

// read finds the nodes' values and the weights' gradients, after a run of the machine.
func (m *maskedNodes) read() error {
	m.gradients = make([][]float32, len(m.shadow.Layers))
	for i, node := range m.nodes[:len(m.gradients)] {
		grad, err := node.Grad()
		if err == nil {
			m.gradients[i], err = tensors.Memory(grad)
		}
		if err != nil {
			return fmt.Errorf("node %q has no gradient, want gorgonia.BindDualValues and a run of the machine: %w", node.Name(), err)
		}
	}
	return m.readValues()
}

func (m *maskedNodes) mask(values [][]float32) {
	for layer, removed := range m.removed {
		for _, i := range removed {
			values[layer][i] = 0
		}
	}
}

func (m *maskedNodes) circuit() *graph.Circuit {
	c := m.shadow
	c.Layers = make([]*graph.Layer, len(c.Layers))
	for i, l := range m.shadow.Layers {
		copied := *l
		copied.Weights, c.Layers[i] = lists.Pick(m.memory[i], m.elements(i, l.Wiring)), &copied
	}
	return &c
}

func (m *maskedNodes) slot(layer int, name string) []float32 {
	if m.slots[layer][name] == nil {
		m.slots[layer][name] = make([]float32, m.shadow.Layers[layer].Wiring.Len())
	}
	return m.slots[layer][name]
}

func (m *maskedNodes) batch(int) graph.Batch {
	const advice = "masks see only the gradient of the last run, and the strategy asks for more: want sparse layers and a Solver"
	return maskedBatch{graph.NoBatch{Err: errors.New(advice)}, m}
}

type maskedBatch struct {
	graph.NoBatch
	nodes *maskedNodes
}

func (b maskedBatch) Gradient(l *graph.Layer, edges *graph.Wiring) ([]float32, error) {
	layer, err := b.nodes.shadow.Find(l.Name)
	if err != nil {
		return nil, err
	}
	return lists.Pick(b.nodes.gradients[layer], b.nodes.elements(layer, edges)), nil
}

// observed takes a step of the solver, and lets an [Observer] see it.
func (m *maskedNodes) observed(p *Pruner, step func() error) error {
	if _, ok := p.Strategy.(Observer); !ok {
		return step()
	}
	var seen []Observation
	for i, l := range m.circuit().Layers {
		seen = append(seen, Observation{
			Layer: l.Name, Weights: l.Weights, Gradient: lists.Pick(m.gradients[i], m.elements(i, l.Wiring)),
			Slot: func(name string) []float32 { return m.slot(i, name) },
		})
	}
	if err := step(); err != nil {
		return err
	}
	for i, o := range seen {
		places := m.elements(i, m.shadow.Layers[i].Wiring)
		o.Updated = lists.Pick(m.memory[i], places)
		if err := p.show(o); err != nil {
			return err
		}
		for k, place := range places {
			m.memory[i][place] = o.Updated[k]
		}
	}
	return nil
}

func (m *maskedNodes) values() (present, snapshots [][]float32) {
	if m.snapshots == nil {
		m.snapshots = lists.Map(m.memory, slices.Clone)
	}
	return m.memory, m.snapshots
}

func (m *maskedNodes) rewire(edits []graph.Edit, allowDisconnected bool) error {
	after, origins, err := m.circuit().Edited(edits)
	if err == nil && !allowDisconnected {
		err = after.CheckConnected()
		if i := slices.IndexFunc(after.Layers, func(l *graph.Layer) bool { return l.Wiring.Len() == 0 }); i >= 0 {
			err = &graph.DisconnectedError{Layer: after.Layers[i].Name}
		}
	}
	if err != nil {
		return err
	}
	m.shadow = *after
	for i, l := range after.Layers {
		if origins[i] != nil {
			m.follow(i, l, origins[i])
		}
	}
	m.mask(m.memory)
	return nil
}

// follow brings a node and all that belongs to it in line with its edited layer.
func (m *maskedNodes) follow(layer int, l *graph.Layer, origins graph.Origins) {
	m.findRemoved(layer)
	fresh := slices.Clone(m.removed[layer])
	for i, element := range m.elements(layer, l.Wiring) {
		m.memory[layer][element] = l.Weights[i]
		if origins[i] < 0 {
			fresh = append(fresh, element)
		}
	}
	for name, slot := range m.slots[layer] {
		m.slots[layer][name] = origins.Move(slot)
	}
	if f, ok := m.solver.(forgetter); ok {
		f.Forget(m.nodes[layer], fresh)
	}
	for _, element := range fresh {
		if m.snapshots != nil {
			m.snapshots[layer][element] = 0
		}
	}
}

func (m *maskedNodes) findRemoved(layer int) {
	wiring := m.shadow.Layers[layer].Wiring
	m.removed[layer] = m.elements(layer, wiring.Absent(wiring.Possible(), nil)) // all of them, so no chance is involved
}

func (*maskedNodes) isLayerwise() bool { return false }

func (m *maskedNodes) restart(int) {
	if f, ok := m.solver.(forgetter); ok {
		for _, node := range m.nodes {
			f.Restart(node)
		}
	}
}
