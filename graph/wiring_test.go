package graph_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestWiringOrdersAndFindsEdges(t *testing.T) {
	w := Must(graph.NewWiring(3, 4, []graph.Edge{{2, 3}, {1, 0}, {0, 3}}))
	if want := []graph.Edge{{1, 0}, {0, 3}, {2, 3}}; !slices.Equal(w.Edges(), want) {
		t.Errorf("edges = %v, want %v", w.Edges(), want)
	}
	if i, ok := w.Find(graph.Edge{Source: 2, Target: 3}); i != 2 || !ok {
		t.Errorf("Find(2→3) = %d, %v, want 2, true", i, ok)
	}
	for _, absent := range []graph.Edge{{0, 1}, {3, 2}, {-1, 0}, {0, 9}} {
		if _, ok := w.Find(absent); ok {
			t.Errorf("found %v", absent)
		}
	}
	if !slices.Equal(w.InDegrees(), []int{1, 0, 0, 2}) || !slices.Equal(w.OutDegrees(), []int{1, 1, 1}) {
		t.Errorf("degrees = %v in, %v out", w.InDegrees(), w.OutDegrees())
	}
}

func TestBadWiringsAreRefused(t *testing.T) {
	Fails(t, Err(graph.NewWiring(2, 2, []graph.Edge{{0, 2}})), "0→2", "out of range")
	Fails(t, Err(graph.NewWiring(2, 2, []graph.Edge{{0, 1}, {0, 1}})), "0→1", "twice")
	Fails(t, Err(graph.NewWiring(0, 2, nil)), "0 sources")
	Fails(t, Err(graph.FromRows(2, []int32{0, 5, 1}, []int32{0})), "row starts")
	Fails(t, Err(graph.FromRows(2, []int32{0, 2}, []int32{1, 0})), "ascending")
	Fails(t, Err(graph.FromRows(2, nil, nil)), "targets")
	Fails(t, Err(graph.Full(1<<20, 1<<20)), "edges")
	Fails(t, Err(graph.Random(3, 3, 10, Rand(1))), "at most 9")
}

func TestRandomWiringIsUniform(t *testing.T) {
	for _, edges := range []int{2, 20} { // one for each way of sampling
		const rounds = 5000
		counts, rng := map[graph.Edge]float64{}, Rand(1)
		for range rounds {
			w := Must(graph.Random(6, 5, edges, rng))
			if checked := Must(graph.NewWiring(6, 5, w.Edges())); checked.Len() != edges || !checked.Equal(w) {
				t.Fatalf("got %v, want %d ordered edges", w.Edges(), edges)
			}
			for _, e := range w.All() {
				counts[e]++
			}
		}
		want := rounds * float64(edges) / 30
		for _, e := range Must(graph.Full(6, 5)).All() {
			if math.Abs(counts[e]-want) > 4*math.Sqrt(want) {
				t.Errorf("edge %v came %v times, want about %v", e, counts[e], want)
			}
		}
	}
}

func TestHugeSparseWiringIsCheap(t *testing.T) {
	if w := Must(graph.Random(1e6, 1e6, 1000, Rand(1))); w.Len() != 1000 {
		t.Errorf("got %d edges", w.Len())
	}
}

func TestBalancedFeedsEveryTarget(t *testing.T) {
	degrees := Must(graph.Balanced(100, 10, 23, Rand(1))).InDegrees()
	slices.Sort(degrees)
	if !slices.Equal(degrees, []int{2, 2, 2, 2, 2, 2, 2, 3, 3, 3}) {
		t.Errorf("in-degrees = %v", degrees)
	}
}

func TestBudgets(t *testing.T) {
	for budget, want := range map[graph.Budget]int{
		{}: 266200, graph.Density(0.1): 26620, graph.Density(0.07): 18634, graph.MeanDegree(22): 26268, graph.Edges(1): 1,
	} {
		if got := Must(budget.Count(266200, 1194)); got != want {
			t.Errorf("%v gives %d edges, want %d", budget, got, want)
		}
	}
	for _, budget := range []graph.Budget{
		graph.Density(0), graph.Density(1.000001), graph.Density(math.NaN()), graph.Density(1e-9),
		graph.MeanDegree(500), graph.Edges(-1), graph.Edges(266201),
	} {
		Fails(t, Err(budget.Count(266200, 1194)), budget.String(), "1 to 266200 edges")
	}
}
