package cli_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

func TestAWrappedStrategyGivesTheSameModel(t *testing.T) {
	workspace(t)
	catalog, rigl := experiment.Builtin(), pruning.RigL()
	catalog.Strategies.Add("embedded", struct{ pruning.Regrow }{rigl})
	catalog.Strategies.Add("pointer", &rigl)
	var want []float32
	for _, prune := range []string{"rigl", "embedded", "pointer"} {
		spec := experiment.Spec{Model: "mlp-8", Data: "data", Prune: prune, Epochs: 2, Budget: experiment.Budget{Edges: 500}}
		Must(catalog.Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: prune}}))
		got := Must(experiment.LoadModel(prune)).Circuit().Budgeted()[0].Weights
		if want == nil {
			want = got
		}
		Near(t, prune, got, want, 0)
	}
}

type unregistered struct{ layers.Base }

func (*unregistered) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Tanh(x) }

func TestAnUnregisteredLayerIsRefusedBeforeTraining(t *testing.T) {
	workspace(t)
	catalog := experiment.Builtin()
	catalog.Models["mine"] = func(c models.Config) ([]layers.Layer, error) {
		first, err := layers.NewSparse(layers.Config{Name: "first", Inputs: c.Inputs, Outputs: c.Outputs})
		return []layers.Layer{first, &unregistered{layers.NewBase(layers.Config{Name: "last", Inputs: c.Outputs, Outputs: c.Outputs})}}, err
	}
	spec := experiment.Spec{Model: "mine", Data: "data", Epochs: 1}
	_, err := catalog.Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: "run"}})
	if left, _ := os.ReadDir("run"); err == nil || !strings.Contains(err.Error(), "layers.Register") || len(left) > 0 {
		t.Errorf("the error is %v and the run has the files %v, want a refusal and none", err, left)
	}
}

func TestASweepsBestEpochHasTheBudget(t *testing.T) {
	workspace(t)
	result(t, "bench run --model mlp-32 --prune ac-dc --set ac-dc.cycles=2,ac-dc.from=0.25 --edges 60 --epochs 8 --seeds 1 --allow-disconnected")
	var r experiment.Result
	OK(t, json.Unmarshal(Must(os.ReadFile(Must(filepath.Glob("sweeps/store/*/result.json"))[0])), &r))
	var sparse, dense float64
	for _, e := range r.History {
		if e.Edges == 60 {
			sparse = max(sparse, e.Validation.Accuracy)
		} else {
			dense = max(dense, e.Validation.Accuracy)
		}
	}
	rows := Must(csv.NewReader(bytes.NewReader(Must(os.ReadFile("sweeps/sweep/runs.csv")))).ReadAll())
	if got := rows[1][slices.Index(rows[0], "best_validation_accuracy")]; got != fmt.Sprint(sparse) || dense <= sparse {
		t.Errorf("the best accuracy is %s, want %v, below the %v of a dense epoch", got, sparse, dense)
	}
}
