package graph_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func weightsByEdge(w *graph.Wiring, weights []float32) map[graph.Edge]float32 {
	m := map[graph.Edge]float32{}
	if w != nil {
		for i, e := range w.All() {
			m[e] = weights[i]
		}
	}
	return m
}

// Random edits must do what the same edits do to two maps.
func TestEditsAgreeWithMaps(t *testing.T) {
	rng := Rand(1)
	l := &graph.Layer{Name: "l", Wiring: Must(graph.Random(7, 5, 15, rng)), Weights: Normal(rng, 15)}
	c, active, dormant := &graph.Circuit{Layers: []*graph.Layer{l}}, weightsByEdge(l.Wiring, l.Weights), map[graph.Edge]float32{}
	for range 300 {
		edit, stayed := graph.Edit{Layer: "l"}, maps.Clone(active)
		for _, cell := range rng.Perm(35)[:1+rng.IntN(12)] {
			e := graph.Edge{Source: cell % 7, Target: cell / 7}
			weight, isActive := active[e]
			delete(stayed, e)
			switch {
			case isActive && rng.IntN(4) == 0:
				edit.Remove = append(edit.Remove, e)
				delete(active, e)
			case isActive:
				edit.Suspend, dormant[e] = append(edit.Suspend, e), weight
				delete(active, e)
			default:
				edit.Add, active[e] = append(edit.Add, e), dormant[e]
				delete(dormant, e)
			}
		}
		next, origins, err := c.Edited([]graph.Edit{edit})
		OK(t, err)
		before := l
		c, l = next, next.Layers[0]
		if !maps.Equal(weightsByEdge(l.Wiring, l.Weights), active) || !maps.Equal(weightsByEdge(l.Dormant, l.DormantWeights), dormant) {
			t.Fatalf("after %+v the layer has %v, want %v", edit, weightsByEdge(l.Wiring, l.Weights), active)
		}
		for e, moved := range weightsByEdge(l.Wiring, origins[0].Move(before.Weights)) {
			if moved != stayed[e] {
				t.Fatalf("edge %v has the slot value %v, want %v", e, moved, stayed[e])
			}
		}
		for i, e := range l.Wiring.All() { // training
			l.Weights[i] = rng.Float32()
			active[e] = l.Weights[i]
		}
	}
}

func TestAbsent(t *testing.T) {
	rng := Rand(2)
	for edges := range 36 {
		w := Must(graph.Random(7, 5, edges, rng))
		for _, n := range []int{0, 3, 35} {
			absent := w.Absent(n, rng)
			if _, err := graph.NewWiring(7, 5, slices.Concat(w.Edges(), absent.Edges())); err != nil || absent.Len() != min(n, 35-edges) {
				t.Fatalf("%d edges absent from %v are %v: %v", n, w.Edges(), absent.Edges(), err)
			}
		}
	}
	if huge := Must(graph.Random(1e6, 1e6, 10, rng)).Absent(5, rng); huge.Len() != 5 {
		t.Errorf("got %d edges, want 5", huge.Len())
	}
}

func TestSpreads(t *testing.T) {
	shapes, limits := []graph.Shape{
		{Sources: 784, Targets: 300},
		{Sources: 300, Targets: 100},
		{Sources: 100, Targets: 10},
	}, []int{
		235200,
		30000,
		1000,
	}
	for _, c := range []struct {
		spread graph.Spread
		want   []int
	}{
		{graph.Uniform, []int{23520, 3000, 100}},
		{graph.ErdosRenyi, []int{18714, 6906, 1000}}, // 1084 : 400, once the last layer is full
		{graph.PerLayer(0.01, 0.11, 1), []int{2352, 3300, 1000}},
	} {
		if got := Must(c.spread.Split(c.want[0]+c.want[1]+c.want[2], shapes, limits)); !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
	Fails(t, Err(graph.PerLayer(0.1).Split(10, shapes, limits)), "each of the 3 layers")
}
