package pruning_test

import (
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// Two rounds must choose as two pruners do, of which the second sees the network that the first has left.
func TestEachRoundTakesNewGradients(t *testing.T) {
	inRounds, inTurn, snip := newNet(), newNet(), pruning.SNIP()
	start := inRounds.Circuit().Size().Edges
	Must(train.Fit(t.Context(), inTurn, blobs(), config(nil, 1, pruning.To(graph.Edges(start/2), snip), pruning.To(graph.Edges(start/4), snip))))
	snip.Rounds = 2
	Must(train.Fit(t.Context(), inRounds, blobs(), config(nil, 1, pruning.To(graph.Edges(start/4), snip))))
	for i, s := range inRounds.Synapses() {
		if !s.Wiring().Equal(inTurn.Synapses()[i].Wiring()) {
			t.Errorf("layer %s keeps other edges in rounds than in turn", s.Name())
		}
	}
}
