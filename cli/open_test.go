package cli_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// labelTable has two features, a rare class, two labels that may both hold, and an amount.
func labelTable(t *testing.T) {
	rng, text := Rand(1), "a,b,rare,left,up,amount\n"
	for range 900 {
		a, b := rng.NormFloat64(), rng.NormFloat64()
		text += fmt.Sprintf("%.3f,%.3f,%t,%d,%d,%.1f\n",
			a, b, a+rng.NormFloat64() > 2, max(cmp.Compare(a, 0), 0), max(cmp.Compare(b, 0), 0), 1000*a+50*rng.NormFloat64())
	}
	OK(t, os.WriteFile("labels.csv", []byte(text), 0o644))
}

func TestLossesOnATable(t *testing.T) {
	workspace(t)
	labelTable(t)
	const line = "train --data labels.csv --epochs 30 "
	multi := result(t, line+"--target left,up --ignore rare,amount --loss binary-cross-entropy --out multi")
	answer := Must(Must(layers.Load("multi/model.safetensors")).Answer(map[string]string{"a": "2", "b": "2"}))
	if multi["test_accuracy"].(float64) < 0.95 || slices.Min(answer.Outputs) < 0.9 || slices.Max(answer.Outputs) > 1 {
		t.Errorf("the accuracy is %v, and two labels that hold get %v", multi["test_accuracy"], answer.Outputs)
	}

	const more = "train --data labels.csv --epochs 1 "
	if got := result(t, more+"--from multi --out ticket")["recipe"].(map[string]any)["loss"]; got != "binary-cross-entropy" {
		t.Errorf("the ticket's loss is %v, want its parent's", got)
	}
	result(t, "bench run --data labels.csv --target amount --ignore rare,left,up --loss huber,squared-error --epochs 2 --seeds 2 --name losses")
	if tests := string(Must(os.ReadFile("sweeps/losses/tests.csv"))); strings.Contains(tests, "_loss") || !strings.Contains(tests, "test_rmse") {
		t.Errorf("the sweep tests %s, want only the RMSE", tests)
	}

	huber := result(t, line+"--target amount --ignore rare,left,up --loss huber --huber-delta 10 --out huber")
	rmse := result(t, "eval huber")["targets"].([]any)[0].(map[string]any)["rmse"].(float64)
	Near(t, "RMSE", []float64{huber["test_rmse"].(float64)}, []float64{rmse}, 1e-6)

	result(t, more+"--start huber --huber-delta 3 --out further")
	if got := Must(layers.Load("further/model.safetensors")).Loss(); got != (layers.Huber{Delta: 3}) {
		t.Errorf("the loss is %v, want Huber's with a delta of 3", got)
	}

	recall := func(flags string) float64 {
		result(t, line+"--target rare --ignore left,up,amount --overwrite --out rare "+flags)
		return result(t, "eval rare")["classes"].([]any)[1].(map[string]any)["recall"].(float64)
	}
	if plain, weighted := recall(""), recall("--class-weights balanced --label-smoothing 0.01"); weighted < plain+0.2 {
		t.Errorf("the rare class has a recall of %v with weights, and %v without", weighted, plain)
	}
}

func TestATicketKeepsItsParentsLayers(t *testing.T) {
	workspace(t)
	result(t, "train --data data --model mlp-8-8 --norm batch --residual --activation gelu --density 1 --epochs 1 --out parent")
	result(t, "train --data data --from parent --density 0.5 --epochs 1 --out ticket")
	result(t, "train --data data --from parent --rewind last --density 1 --epochs 1 --out same")
	values := func(path string) []float32 {
		return lists.Flat(Must(layers.Load(path)).Params(), (*layers.Param).Values)
	}
	Near(t, "a whole ticket's start", values("same/epoch-0.safetensors"), values("parent/model.safetensors"), 0)
	const want = "sparse, batch-norm, activation, sum(activation, sequence(sparse, batch-norm, activation)), sparse"
	if got := result(t, "inspect ticket"); got["structure"] != want || got["layers"].([]any)[1].(map[string]any)["activation"] != "gelu" {
		t.Errorf("the ticket is %v, want %s with gelu", got, want)
	}
}

func TestAModelOfOnesOwnGetsItsBudget(t *testing.T) {
	workspace(t)
	catalog := experiment.Builtin()
	catalog.Models["fork"] = func(c models.Config) ([]layers.Layer, error) {
		fork, err := layers.NewSum("sum", lists.Map([]string{"a", "b"}, func(name string) layers.Layer {
			return Must(layers.NewSparse(layers.Config{Name: name, Inputs: c.Inputs, Outputs: c.Outputs}))
		})...)
		return []layers.Layer{fork}, err
	}
	for i, prune := range []string{"none", "rigl", "synflow"} {
		spec := experiment.Spec{Model: "fork", Data: "data", Prune: prune, Epochs: 1, Budget: experiment.Budget{Edges: 50}}
		if r := Must(catalog.Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: fmt.Sprint("run", i)}})); r.Edges != 50 {
			t.Errorf("--prune %s left %d edges, want 50", prune, r.Edges)
		}
	}
}

// bottleneck is a layer whose first part has another activation than the whole.
type bottleneck struct {
	layers.Base
	parts *layers.Group
}

func (b *bottleneck) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return b.parts.Apply(x) }

func init() {
	layers.Register("bottleneck", func(c layers.Config) (*bottleneck, error) {
		down, up := c.Part("down"), c.Part("up")
		down.Outputs, down.Activation, up.Inputs = 3, layers.Linear, 3
		g, err := layers.NewSequence(c.Name, Must(layers.NewSparse(down)), Must(layers.NewSparse(up)))
		return &bottleneck{layers.NewBase(c, g.Params()...), g}, err
	})
}

func TestATicketOfOnesOwnLayersKeepsTheActivation(t *testing.T) {
	workspace(t)
	parent := result(t, "train --data data --model mlp-8 --layer bottleneck --activation gelu --density 1 --epochs 2 --out parent")
	ticket := result(t, "train --data data --from parent --rewind last --density 1 --epochs 1 --rate 1e-12 --out ticket")
	Near(t, "loss", []float64{ticket["test_loss"].(float64)}, []float64{parent["test_loss"].(float64)}, 1e-6)
}

func TestAllEdgesStartsFromTheWiring(t *testing.T) {
	workspace(t)
	result(t, "train --data data --model gnp-177 --steps 2 --epochs 1 --out sparse")
	if r := result(t, "train --data data --model gnp-177 --steps 2 --epochs 1 --all-edges --out full"); r["edges"] != 177.0*177 {
		t.Errorf("the network has %v edges, want 177²", r["edges"])
	}
	nonzero := func(path string) []float32 {
		weights := Must(experiment.LoadModel(path)).Circuit().Budgeted()[0].Weights
		return slices.DeleteFunc(weights, func(w float32) bool { return w == 0 })
	}
	Near(t, "the starting weights", nonzero("full/"+runs.EpochFile(0)), nonzero("sparse/"+runs.EpochFile(0)), 0)
	if n := len(nonzero("full")); n != 177*177 {
		t.Errorf("%d weights are not zero after training, want all", n)
	}
}
