package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/pruning"
)

const small = "train --data data --model mlp-20 --epochs 2 "

func storedSpec(t *testing.T, dir string) map[string]any {
	var record struct{ Spec map[string]any }
	OK(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(dir, "run.json"))), &record))
	return record.Spec
}

func rates(r map[string]any) (all []float64) {
	for _, epoch := range r["history"].([]any) {
		all = append(all, epoch.(map[string]any)["rate"].(float64))
	}
	return all
}

func TestZeroIsAValue(t *testing.T) {
	workspace(t)
	loss := func(flags string) any { return result(t, small+flags)["test_loss"] }
	for flags, same := range map[string]string{
		"--optimizer adamw --weight-decay 0": "--optimizer adam", "--optimizer nesterov --momentum 0": "--optimizer sgd",
		"--optimizer adamw": "--optimizer adamw --weight-decay 0.01", "--momentum 0.9": "",
	} {
		if got, want := loss(flags), loss(same); got != want {
			t.Errorf("%q gives the loss %v, want the %v of %q", flags, got, want, same)
		}
	}
	if loss("--momentum 0") == loss("") {
		t.Error("Adam without momentum trains as with it")
	}
	wantTally(t, result(t, "bench run --data data --model mlp --epochs 1 --optimizer adamw --weight-decay 0,0.01 --seeds 1"), 2, 0)
}

func TestTheMethodDoesNotChangeTheRecipe(t *testing.T) {
	workspace(t)
	want := rates(result(t, small))
	for _, flags := range strings.Fields("--prune=gradual --prune=one-shot --prune=snip --prune=rigl --prune=iterative --init=lightning") {
		Near(t, "rates of "+flags, rates(result(t, small+"--allow-disconnected "+flags)), want, 0)
	}
	catalog := experiment.Builtin()
	catalog.Strategies.Add("mine", pruning.Gradual())
	for _, name := range []string{"mine", "gradual"} {
		if status := cli.Run(t.Context(), catalog, strings.Fields(small+"--out "+name+" --prune "+name), io.Discard, io.Discard); status != 0 {
			t.Fatalf("%s gave the status %d", name, status)
		}
	}
	sameFiles(t, "mine/model.safetensors", "gradual/model.safetensors")
	if status := cli.Run(t.Context(), catalog, strings.Fields(small+"--prune mine --rounds 3"), io.Discard, io.Discard); status != 2 {
		t.Errorf("a plug-in without settings takes --rounds, with the status %d", status)
	}
}

func TestARunStoresItsWholeRecipe(t *testing.T) {
	withPumps(t)
	first := result(t, pumps+"--patience 30 --out run")
	spec := storedSpec(t, "run")
	for name, want := range map[string]any{
		"epochs": 300.0, "patience": 30.0, "batch": 32.0, "rate": 0.003, "momentum": 0.9, "weight-decay": 0.0046,
		"lasso": 0.048, "dropout": 0.2, "model": "mlp-64-32",
		"activation": "relu", "density": 1.0, "validation": 0.1, "test-share": 0.2, "classification": true,
	} {
		if spec[name] != want {
			t.Errorf("run.json has %s %v, want %v", name, spec[name], want)
		}
	}
	flags := ""
	for name, value := range spec {
		flags += fmt.Sprintf(" --%s=%v", name, value)
	}
	result(t, "train --out again"+flags)
	sameFiles(t, "run/model.safetensors", "again/model.safetensors")

	if longer := result(t, "train --out run --resume --epochs 400"); longer["test_loss"] != first["test_loss"] {
		t.Errorf("a run that had stopped early now has the loss %v, want %v", longer["test_loss"], first["test_loss"])
	}
	if patient := result(t, "train --out run --resume --patience 40"); patient["epochs"].(float64) < first["epochs"].(float64)+10 {
		t.Errorf("with 10 more of patience it ends at epoch %v, and before at %v", patient["epochs"], first["epochs"])
	}
	refused(t, "train --out run --resume --rate 0.01", 2, "--rate is 0.01, want 0.003")
}

func TestAnInterruptedTicketInASweepGoesOn(t *testing.T) {
	workspace(t)
	ctx, cancel := context.WithCancel(t.Context())
	var steps []int
	catalog := experiment.Builtin()
	catalog.Strategies.Add("watch", pruning.Prune{When: func(c pruning.Clock) (float64, bool) {
		if steps = append(steps, c.Step); c.Step == 7 {
			cancel()
		}
		return 1, false
	}})
	r := bench.Runner{Catalog: catalog, Store: "out"}
	plan := Must(r.Plan(t.Context(), bench.Sweep{Settings: bench.Grid{
		"data": {"data"}, "model": {"mlp-20"}, "init": {"winning-ticket"}, "prune": {"watch"}, "epochs": {"3"}, "seeds": {"1"},
	}}))
	Fails(t, Err(r.Run(ctx, plan)), "interrupted")
	steps = nil
	if tally := Must(r.Run(t.Context(), plan)); tally.Failed != 0 || steps[0] != 8 {
		t.Errorf("got %+v and the steps %v, want it to go on at step 8", tally, steps)
	}
}

func TestAFlagWithoutEffectIsRefused(t *testing.T) {
	workspace(t)
	result(t, small+"--out run")
	OK(t, os.WriteFile("w.csv", []byte("a,b\nb,c\n"), 0o644))
	result(t, "graph convert w.csv w.graphml")
	for line, message := range map[string]string{
		small + "--prune neurons --spread uniform":                   "--spread does not apply",
		small + "--prune set --spread global":                        "--spread is global",
		small + "--disturb weights --noise 1 --freeze weights":       "no effect",
		small + "--optimizer rmsprop --momentum 0":                   "--momentum does not apply",
		small + "--validation 0 --patience 3":                        "--patience does not apply",
		small + "--freeze weights,biases":                            "no effect",
		small + "--steps 25":                                         "--steps does not apply",
		small + "--no-header":                                        "--no-header does not apply",
		"train --data data --model mlp --dropout 0.1":                "--dropout does not apply",
		"train --data data --model gnp-177 --prune gradual":          "without a budget",
		"train --data data --start run --prune one-shot":             "without a budget",
		"train --data data --graph w.graphml --layout edges":         "--layout does not apply",
		"evolve --condition control --reconnect 0.1 --generations 1": "--reconnect does not apply",
		"graph generate gnm g.csv --nodes 9 --edges 9 --rewire 0.5":  "--rewire does not apply",
		"graph convert w.csv x.csv --seed 2":                         "--seed does not apply",
		"prune run p.safetensors --compact --spread uniform":         "there is no budget",
		"eval run --target y.npy":                                    "--target does not apply",
	} {
		refused(t, line, 2, message)
	}
	refused(t, "graph stats w.graphml --source-column 1", 1, "do not apply")
	refused(t, "graph stats w.csv --sheet one", 1, "--sheet does not apply")
}
