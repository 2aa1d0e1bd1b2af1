package pruning

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/train"
)

// savedMasks is the state of Masks, in package gob's encoding.
type savedMasks struct {
	Step      int
	Pruner    []byte
	Layers    []savedLayer
	Snapshots [][]float32
	Moments   []train.Moments // of each node that the solver steps
}

type savedLayer struct {
	Name            string
	Shape           graph.Shape
	Active, Dormant []graph.Edge
	DormantWeights  []float32
	Slots           map[string][]float32
}

// A momentKeeper is a solver of package train.
type momentKeeper interface {
	Moments(node gorgonia.Valuer) train.Moments
	SetMoments(node gorgonia.ValueGrad, m train.Moments) error
}

func (m *Masks) moments() []train.Moments {
	keeper, ok := m.config.Solver.(momentKeeper)
	if !ok || m.loaded != nil {
		return m.loaded
	}
	return lists.Map(m.model, func(node gorgonia.ValueGrad) train.Moments { return keeper.Moments(node) })
}

// restoreMoments hands the loaded ones to the solver, now that the nodes are known.
func (m *Masks) restoreMoments() error {
	if m.loaded == nil {
		return nil
	}
	keeper, ok := m.config.Solver.(momentKeeper)
	if !ok || len(m.loaded) != len(m.model) {
		return fmt.Errorf("the saved masks have the moments of %d nodes, want as many nodes, not %d, and a solver of package train",
			len(m.loaded), len(m.model))
	}
	for i, node := range m.model {
		if err := keeper.SetMoments(node, m.loaded[i]); err != nil {
			return err
		}
	}
	m.loaded = nil
	return nil
}

// MarshalBinary returns the masks and their strategy's state, to be saved beside the nodes' values.
// It has the moments of a solver from package train. Gorgonia's solvers hide theirs, and so start anew.
func (m *Masks) MarshalBinary() ([]byte, error) {
	pruner, err := m.config.Pruner.MarshalBinary()
	saved := savedMasks{Step: m.step, Pruner: pruner, Snapshots: m.nodes.snapshots, Moments: m.moments()}
	for i, l := range m.nodes.shadow.Layers {
		layer := savedLayer{l.Name, l.Wiring.Shape(), l.Wiring.Edges(), nil, l.DormantWeights, m.nodes.slots[i]}
		if l.Dormant != nil {
			layer.Dormant = l.Dormant.Edges()
		}
		saved.Layers = append(saved.Layers, layer)
	}
	var content bytes.Buffer
	err = errors.Join(err, gob.NewEncoder(&content).Encode(saved))
	return content.Bytes(), err
}

// UnmarshalBinary continues from a state of masks on nodes of the same names and shapes.
func (m *Masks) UnmarshalBinary(content []byte) error {
	var saved savedMasks
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(&saved); err != nil {
		return fmt.Errorf("the state of the masks is damaged: %w", err)
	}
	n, sameLength := m.nodes, func(a, b []float32) bool { return len(a) == len(b) }
	if len(saved.Layers) != len(n.shadow.Layers) || saved.Snapshots != nil && !slices.EqualFunc(saved.Snapshots, n.memory, sameLength) {
		return fmt.Errorf("the saved masks are for other nodes: %d weights, want %d", len(saved.Layers), len(n.shadow.Layers))
	}
	restored := make([]*graph.Layer, len(saved.Layers))
	for i, l := range n.shadow.Layers {
		var err error
		if restored[i], err = saved.Layers[i].restore(*l); err != nil {
			return fmt.Errorf("node %q: %w", l.Name, err)
		}
	}
	if err := m.config.Pruner.UnmarshalBinary(saved.Pruner); err != nil {
		return err
	}
	m.step, m.loaded, n.shadow.Layers, n.snapshots = saved.Step, saved.Moments, restored, saved.Snapshots
	for i, l := range saved.Layers {
		clear(n.slots[i])
		maps.Copy(n.slots[i], l.Slots)
		n.findRemoved(i)
	}
	return nil
}

func (s savedLayer) restore(l graph.Layer) (_ *graph.Layer, err error) {
	if s.Name != l.Name || s.Shape != l.Wiring.Shape() {
		return nil, fmt.Errorf("the saved mask is for %q of shape %v, want shape %v", s.Name, s.Shape, l.Wiring.Shape())
	}
	fits := len(s.DormantWeights) == len(s.Dormant)
	for _, slot := range s.Slots {
		fits = fits && len(slot) == len(s.Active)
	}
	if !fits {
		return nil, errors.New("the saved mask is damaged: it has values for other edges")
	}
	l.Dormant, l.DormantWeights = nil, s.DormantWeights
	if l.Wiring, err = graph.NewWiring(s.Shape.Sources, s.Shape.Targets, s.Active); err == nil && s.Dormant != nil {
		l.Dormant, err = graph.NewWiring(s.Shape.Sources, s.Shape.Targets, s.Dormant)
	}
	return &l, err
}
