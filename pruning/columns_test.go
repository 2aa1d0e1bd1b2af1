package pruning_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

func TestColumnsAreRankedByTheirPaths(t *testing.T) {
	net := Must(models.MLP(models.Config{Inputs: 4, Outputs: 1}, 2))
	net.Info.Schema = &samples.Schema{
		Features: []samples.Column{{Name: "size"}, {Name: "color", Categories: []string{"red", "blue"}}, {Name: "idle"}},
	}
	copy(net.Synapses()[0].Weights().Values(), []float32{1, -2, 0, 9, -1, 1, 2, 9})
	copy(net.Synapses()[1].Weights().Values(), []float32{-2, 1})
	OK(t, net.Rewire([]graph.Edit{{Layer: "hidden1", Remove: []graph.Edge{{Source: 3, Target: 0}, {Source: 3, Target: 1}}}}, false))
	want := []pruning.RankedColumn{{Name: "color", Share: 5.0 / 8}, {Name: "size", Share: 3.0 / 8}}
	if got := pruning.RankColumns(net); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
