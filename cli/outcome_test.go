package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestRegrowthLeavesAFrozenLayerAlone(t *testing.T) {
	workspace(t)
	for _, strategy := range []string{"set", "rigl"} {
		result(t, "train --data data --model mlp-20 --batch 8 --epochs 3 --freeze hidden1 --out "+strategy+" --prune "+strategy)
		before, after := Must(layers.Load(strategy+"/epoch-0.safetensors")).Synapses(), Must(experiment.LoadModel(strategy)).Synapses()
		Near(t, strategy, after[0].Weights().Values(), before[0].Weights().Values(), 0)
		if !after[0].Wiring().Equal(before[0].Wiring()) || after[1].Wiring().Equal(before[1].Wiring()) {
			t.Errorf("%s has rewired the frozen layer, or not the other", strategy)
		}
	}
}

func TestBlockingEndsWithItsRun(t *testing.T) {
	workspace(t)
	result(t, small+"--disturb blocked-weights --noise 0.01 --patience 2 --keep-epochs --freeze output.bias --out run")
	for _, file := range []string{"model", "checkpoint", "epoch-0", "epoch-1"} {
		for _, p := range Must(layers.Load("run/" + file + ".safetensors")).Params() {
			if p.Frozen != (p.Name() == "output.bias") {
				t.Errorf("in %s, %s is frozen: %v", file, p.Name(), p.Frozen)
			}
		}
	}
}

func TestABadOutcomeIsNotPassedOver(t *testing.T) {
	workspace(t)
	refused(t, small+"--rate 1e9", 1, "too high a rate")
	refused(t, "train --data data --model mlp-20 --rate 1e9 --epochs 1 --batch 600", 1, "the final loss")
	refused(t, "train --data data --model gnp-177 --activation relu --spectral-radius 9 --epochs 1", 1, "starting weights")
	result(t, "train --data data --model gnp-177 --activation relu --spectral-radius 0.5 --steps 2 --epochs 1 --out calm")
	net := Must(experiment.LoadModel("calm"))
	for i := range net.Synapses()[1].Weights().Values() {
		net.Synapses()[1].Weights().Values()[i] = 9
	}
	OK(t, net.Save("wild.safetensors"))
	refused(t, "evolve --from wild.safetensors --population 2 --generations 1 --no-essential", 1, "at their cap")

	for flags, want := range map[string]string{
		"--rate 1e-9": "at chance", "--prune neurons --edges 3000 --epochs 9": "missed its budget: it left 2382 edges", "--epochs 9": "",
	} {
		_, _, stderr := run(t, small+flags)
		warnings, _ := result(t, small+flags)["warnings"].([]any)
		if !strings.Contains(stderr, want) || !strings.Contains(fmt.Sprint(warnings), want) || want == "" && warnings != nil {
			t.Errorf("%s gives the warnings %q, want %q", flags, warnings, want)
		}
	}
	page := result(t, "bench run --data data --model mlp --rate 1e-9 --epochs 1 --seeds 1")["report"].(string)
	if !strings.Contains(string(Must(os.ReadFile(page))), "the model is at chance") {
		t.Error("the report does not say that a run is at chance")
	}
}

func TestUsersFilesStay(t *testing.T) {
	workspace(t)
	mine := func(path string) {
		OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		OK(t, os.WriteFile(path, []byte("mine"), 0o644))
		t.Cleanup(func() {
			if content, _ := os.ReadFile(path); string(content) != "mine" {
				t.Errorf("%s is gone or replaced", path)
			}
		})
	}
	const sweep = "bench run --data data --model mlp --epochs 1 --seeds 1 --out . --name "
	mine("results/summary.csv")
	refused(t, sweep+"results", 1, "not the folder of a sweep")
	result(t, sweep+"ours")
	refused(t, "train --resume --epochs 2 --out "+Must(filepath.Glob("store/*"))[0], 2, "a run of a sweep")
	mine("ours/weight-relation.png")
	refused(t, "bench report . --name ours --format png", 1, "no report has made it")

	mine("other/model.safetensors")
	refused(t, small+"--out other --overwrite", 1, "which no run has made")
	result(t, small+"--out run --keep-epochs")
	mine("run/wiring.png")
	mine("run/epoch-7.safetensors")
	refused(t, "evolve --out run --overwrite --generations 1", 1, "wiring.png")
	refused(t, "train --out run --resume --epochs 9", 1, "epoch-7")
	result(t, small+"--out run --overwrite --seed 2")
	Fails(t, Err(os.Stat("run/epoch-1.safetensors")), "no such file")

	want := result(t, "eval run")["test_loss"]
	for _, flags := range []string{"--prune snip --edges 1", "--rate 1e9", "--batch 99999999999 --prune lottery --rounds 9"} {
		refused(t, small+"--out run --overwrite "+flags, 1, "stays as it was")
		if got := result(t, "eval run")["test_loss"]; got != want {
			t.Errorf("after %s, the model has the loss %v, want %v", flags, got, want)
		}
	}
}

func TestGenerateKeepsToTheLimitOfAWiringFile(t *testing.T) {
	t.Chdir(t.TempDir())
	refused(t, "graph generate gnm g.mtx --nodes 16777217 --edges 5", 2, "want 2 to 16777216")
}
