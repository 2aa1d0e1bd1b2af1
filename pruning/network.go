package pruning

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
)

// snapshotSlot holds the values that a plan can rewind to.
const snapshotSlot = "rewind"

// A model is a *layers.Network or a *layers.Model.
type model interface {
	Circuit() *graph.Circuit
	Params() []*layers.Param
	Synapses() []*layers.Synapses
	Rewire(edits []graph.Edit, allowDisconnected bool) error
}

// A layerHost lets a pruner work on a model.
type layerHost struct {
	model
	examine   func(samples int) graph.Batch
	onRestart func(steps int)
	isTrained bool
}

func (h *layerHost) circuit() *graph.Circuit       { return h.Circuit() }
func (h *layerHost) batch(samples int) graph.Batch { return h.examine(samples) }
func (h *layerHost) isLayerwise() bool             { return h.isTrained }
func (h *layerHost) restart(steps int)             { h.onRestart(steps) }

func (h *layerHost) slot(layer int, name string) []float32 {
	return h.Synapses()[layer].Weights().Slot(name)
}

func (h *layerHost) rewire(edits []graph.Edit, allowDisconnected bool) error {
	return h.Rewire(edits, allowDisconnected)
}

func (h *layerHost) values() (present, snapshots [][]float32) {
	for _, p := range h.Params() {
		if !p.Frozen || p.Role() == layers.Statistic {
			present, snapshots = append(present, p.Values()), append(snapshots, p.Slot(snapshotSlot))
		}
	}
	return present, snapshots
}
