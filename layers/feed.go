package layers

import (
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A feed says how samples come to a network.
type feed struct {
	longest    int // of the sequences, or 1
	skipsZeros bool
}

// plainFeed is that of rows of features.
var plainFeed = feed{longest: 1}

func (n *Network) feedOf(set *samples.Set) feed {
	return feed{max(set.Longest(), 1), n.skipsZeros(set)}
}

// bodyFor returns the layers to run.
func (n *Network) bodyFor(f feed) *Group {
	if !f.skipsZeros {
		return n.body
	}
	e, rest, _ := n.entry()
	body, _ := NewSequence(n.body.Name(), append([]Layer{e}, rest...)...) // which fit, as they do in the network
	return body
}

// fill writes some samples of a set to a tile of inputs, unless the network takes them from the set, and to one of targets.
func (f feed) fill(set *samples.Set, x, targets []lanes, rows []int, c parallel.Cut) {
	if f.skipsZeros {
		x = nil
	}
	set.FillCut(x, targets, rows, c)
}

// skipsZeros reports whether the network is faster on a set with its sparseEntry. It judges by a few samples.
func (n *Network) skipsZeros(set *samples.Set) bool {
	if !set.IsSparse() {
		return false
	}
	e, _, ok := n.entry()
	if !ok {
		return false
	}
	var x kernel.Nonzeros
	some := min(set.Len(), kernel.Width)
	for i := range some {
		x.Columns, x.Values = set.AppendNonzeros(x.Columns, x.Values, i*set.Len()/some)
	}
	return float64(len(x.Values)/some+len(e.centered(nil))) < kernel.NonzerosBelow*float64(n.Inputs())
}
