package experiment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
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

func TestClippedOutputsAreDrawnAsOutputs(t *testing.T) {
	task := evo.Task{Inputs: []string{"angle"}, Outputs: []string{"push", "pull"}, Low: []float32{0, 0}, High: []float32{1, 1}}
	net, _, err := evo.Adapt(testkit.Must(models.MLP(models.Config{Inputs: 1, Outputs: 2, Loss: layers.SquaredError}, 1)), task)
	testkit.OK(t, err)
	g := testkit.Must(diagramOf(net, task))
	if !slices.Equal(g.Groups, []string{"input", "hidden", "output", "output"}) || g.Name(3) != "pull" {
		t.Errorf("the neurons are %q, in the groups %q", g.Names, g.Groups)
	}
}
