package pruning

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// snapshotSlot holds the values that a plan can rewind to.
const snapshotSlot = "rewind"

// A network is the subject of one plan.
type network struct {
	net     *layers.Network
	state   *train.State    // nil outside training
	program *layers.Program // once the coming batch has been rehearsed
}

func (n *network) circuit() *graph.Circuit { return n.net.Circuit() }

func (n *network) slot(layer int, name string) []float32 {
	return n.net.Synapses()[layer].Weights().Slot(name)
}

func (n *network) gradient(layer int, edges *graph.Wiring) (_ []float32, err error) {
	if n.state == nil {
		return nil, errNoData
	}
	if n.program == nil {
		if n.program, err = n.state.Rehearse(); err != nil {
			return nil, err
		}
	}
	return n.program.Probe(n.net.Synapses()[layer].Name(), edges)
}

func (n *network) values() (present, snapshots [][]float32) {
	for _, p := range n.net.Params() {
		if !p.Frozen {
			present, snapshots = append(present, p.Values()), append(snapshots, p.Slot(snapshotSlot))
		}
	}
	return present, snapshots
}

func (n *network) rewire(edits []graph.Edit, allowDisconnected bool) error {
	return n.net.Rewire(edits, allowDisconnected)
}

func (n *network) restart(steps int) {
	if n.state != nil {
		n.state.RestartOptimizer(steps)
	}
}
