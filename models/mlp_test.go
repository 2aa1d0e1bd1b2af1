package models_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
)

func TestMain(m *testing.M) { Offline(m) }

func TestFeedForwardSizes(t *testing.T) {
	for _, c := range []struct {
		name   string
		budget graph.Budget
		edges  []int
	}{
		{"lenet-300-100", graph.Budget{}, []int{235200, 30000, 1000}},
		{"lenet-300-100", graph.Density(0.1), []int{23520, 3000, 100}},
		{"lenet-300-100", graph.MeanDegree(22), []int{23209, 2960, 99}},
		{"lenet-4x300", graph.Density(0.02), []int{4704, 1800, 1800, 1800, 60}},
		{"mlp-16", graph.Edges(1001), []int{988, 13}},
		{"mlp", graph.Budget{}, []int{7840}},
	} {
		var edges []int
		for _, l := range Must(Must(models.Find(c.name)).Build(nil, models.Config{Budget: c.budget})).Circuit().Layers {
			edges = append(edges, l.Wiring.Len())
		}
		if !slices.Equal(edges, c.edges) {
			t.Errorf("%s with %v has %v edges, want %v", c.name, c.budget, edges, c.edges)
		}
	}
	Fails(t, Err(models.LeNet300100(models.Config{Budget: graph.Edges(20)})), "20 edges", "at least one in each")
	Fails(t, Err(models.MLP(models.Config{}, 0)), "784 to 0")
	Fails(t, Err(models.Find("lenet")), `"lenet"`, "lenet-300-100")
}
