package pruning_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// tileSizes counts the edges in each tile of a layer that has some. A convolution's tiles run along its channels.
func tileSizes(l *graph.Layer, b pruning.Block) []int {
	sizes, taps := map[[3]int]int{}, max(1, l.Kernel[0]*l.Kernel[1])
	for _, e := range l.Wiring.All() {
		sizes[[3]int{e.Target / b.Targets, e.Source / taps / b.Sources, e.Source % taps}]++
	}
	return slices.Compact(slices.Sorted(maps.Values(sizes)))
}

func TestEachStrategyThatScoresKeepsToABlock(t *testing.T) {
	for name, maker := range pruning.Methods() {
		for text, size := range map[string]int{"4x1": 4, "2x2": 4, "2:4": 2} {
			if name == "neurons" {
				continue
			}
			rows, labels := Blobs(1, 200, 12, 4)
			data := datasets.Data{Train: Must(datasets.FromLabels(rows, labels, 4))}
			net := Must(models.MLP(models.Config{Inputs: 12, Outputs: 4, Seed: 1}, 16))
			p := &pruning.Pruner{Strategy: maker(nil), Block: Must(pruning.ParseBlock(text)), Budget: graph.Edges(96)}
			if name == "str" || name == "bio" {
				Fails(t, Err(train.Fit(t.Context(), net, data, config(nil, 3, p))), "acts on each edge by itself")
				continue
			}
			want := 96
			if p.Block.Keep > 0 {
				p.Budget, want = graph.Budget{}, 128
			}
			result, err := train.Fit(t.Context(), net, data, config(nil, 3, p))
			if err != nil || result.Warnings != nil || net.Circuit().Size().Edges != want {
				t.Fatalf("%s in %s leaves %v edges, with %v and %q: want %d", name, text, edgesOf(net), err, result.Warnings, want)
			}
			for _, l := range net.Circuit().Layers {
				if got := tileSizes(l, p.Block); !slices.Equal(got, []int{size}) {
					t.Errorf("%s in %s: the tiles of layer %s have %v edges, want %d", name, text, l.Name, got, size)
				}
			}
		}
	}
}

func TestBlocksGoByTheMeanOfTheirScores(t *testing.T) {
	l := Must(layers.NewSparse(layers.Config{Name: "a", Inputs: 2, Outputs: 3}))
	copy(l.Weights().Values(), []float32{9, 6, 1, 6, 7, 0.5}) // the tiles have the means 5 and 6, and 7 and 0.5
	net := Must(layers.NewNetwork(layers.SquaredError, l))
	OK(t, (&pruning.Pruner{Strategy: pruning.OneShot(), Budget: graph.Edges(3), Block: pruning.Block{Targets: 2, Sources: 1}}).PruneNow(net, 1))
	Near(t, "the weights", l.Weights().Values(), []float32{6, 6, 7}, 0)
}

func TestAPatternRunsAlongTheChannelsOfAFilter(t *testing.T) {
	shape := layers.Convolution{Input: layers.Image{Channels: 8, Height: 3, Width: 3}, Window: layers.Square(3, 1, 0)}
	net := Must(layers.NewNetwork(layers.SquaredError, Must(layers.NewConv(layers.Config{Name: "a", Outputs: 2, Seed: 1}, shape))))
	OK(t, (&pruning.Pruner{Strategy: pruning.Pattern{N: 2, M: 4}}).PruneNow(net, 1))
	if got := tileSizes(net.Circuit().Layers[0], pruning.Block{Targets: 1, Sources: 4}); !slices.Equal(got, []int{2}) || edgesOf(net)[0] != 72 {
		t.Errorf("the groups of four channels have %v edges, and the layer %v: want 2 and 72", got, edgesOf(net))
	}
}

func TestAPlanThatIgnoresTheBlockIsRefused(t *testing.T) {
	cutOne := once{0, func(v *pruning.View) (pruning.Plan, error) {
		return pruning.Plan{Edits: []graph.Edit{{Layer: v.Layers[0].Name, Remove: []graph.Edge{{}}}}}, nil
	}}
	Fails(t, (&pruning.Pruner{Strategy: cutOne, Block: Must(pruning.ParseBlock("4X1"))}).PruneNow(newNet(), 1), "want whole blocks of 4x1")
	for _, text := range []string{"4", "1x1", "4:2", "0:4", "4x", "4x1x1", "-2x-2"} {
		Fails(t, Err(pruning.ParseBlock(text)), "such as 4x1")
	}
}
