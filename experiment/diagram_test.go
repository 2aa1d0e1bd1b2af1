package experiment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/testkit"
)

func TestADiagramNamesTheRolesAndLeavesOutIdleNeurons(t *testing.T) {
	var b graph.Builder
	b.Add(4, 1, 0.5)
	b.Add(1, 2, -2)
	body := evo.Body{Graph: testkit.Must(b.Graph(6)), Inputs: []int{4, 3}, Outputs: []int{2}}
	body.Graph.Names = []string{"idle", "RIM", "AVA", "speed", "ASH", "spare"}
	g := testkit.Must(diagram(body, evo.Task{Inputs: []string{"angle", "speed"}, Outputs: []string{"push"}}))
	var got []string
	for i, e := range g.Wiring.All() {
		got = append(got, fmt.Sprint(g.Name(e.Source), " to ", g.Name(e.Target), ": ", g.Weight(i)))
	}
	if want := []string{"ASH (angle) to RIM: 0.5", "RIM to AVA (push): -2"}; !slices.Equal(got, want) {
		t.Errorf("the edges are %q, want %q", got, want)
	}
	if !slices.Equal(g.Groups, []string{"hidden", "output", "input", "input"}) || g.Name(2) != "speed" {
		t.Errorf("the neurons are %q, in the groups %q", g.Names, g.Groups)
	}
}
