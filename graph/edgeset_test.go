package graph

import (
	"math/rand/v2"
	"testing"
)

func TestAnEdgeSetAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	w, err := GNM(12, 21, rng)
	if err != nil {
		t.Fatal(err)
	}
	edges := w.Edges()
	set, want := newEdgeSet(edges, false), map[Edge]bool{}
	for _, e := range edges {
		want[e] = true
	}
	for range 20000 {
		e := Edge{rng.IntN(12), rng.IntN(12)}
		if set.has(e) != want[e] {
			t.Fatalf("has(%v) is %v, want %v", e, set.has(e), want[e])
		}
		if old := &edges[rng.IntN(len(edges))]; !want[e] {
			set.remove(*old)
			set.add(e)
			want[*old], want[e], *old = false, true, e
		}
	}
}
