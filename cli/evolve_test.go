package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestAStrategyEvolvesAControllerThatResumesAndExports(t *testing.T) {
	t.Chdir(t.TempDir())
	const flags = "evolve --task cart-pole --method cem --population 32 --episodes 2 --neurons 3 --generations "
	whole := result(t, flags+"30 --out whole")
	result(t, flags+"10 --out halves --no-essential")
	result(t, "evolve --resume --out halves --generations 30")
	sameFiles(t, "whole/model.safetensors", "halves/model.safetensors")
	isPicture(t, "whole/front.png")
	isPicture(t, "whole/smallest-wiring.png")

	smallest := whole["smallest"].(map[string]any)
	again := result(t, "evolve --from whole/smallest.safetensors --task cart-pole --population 2 --generations 1 --no-essential")
	if again["edges"] != smallest["edges"] || again["validation_distance"] != smallest["validation"] || smallest["validation"].(float64) < 475 {
		t.Errorf("the smallest agent is %v, and its file gives %v", smallest, again)
	}
	if got := result(t, "export whole agent.onnx"); got["state"] != 3.0 {
		t.Errorf("export gave %v", got)
	}
	if got := result(t, flags+"10 --prune gradual --edges 20 --no-essential"); got["edges"] != 20.0 || got["warnings"] != nil {
		t.Errorf("pruning gave %v", got)
	}
	if got := result(t, flags+"10 --prune neurons --edges 19 --no-essential"); !strings.Contains(fmt.Sprint(got["warnings"]), "budget is 19") {
		t.Errorf("a budget that whole neurons cannot meet gave %v", got)
	}
	episodes := "episode,a,b,c,d,left,right\n"
	for i := range 200 {
		x := Normal(Rand(uint64(i)), 4)
		episodes += fmt.Sprintf("%d,%g,%g,%g,%g,%g,%g\n", i/10, x[0], x[1], x[2], x[3], -x[2], x[2])
	}
	OK(t, os.WriteFile("episodes.csv", []byte(episodes), 0o644))
	result(t, "train --start whole --data episodes.csv --id episode --target left,right --epochs 2")
	refused(t, flags+"2 --prune random --edges 1", 1, "--allow-disconnected")
	blind := result(t, flags+"2 --prune random --edges 1 --allow-disconnected")
	if !strings.Contains(fmt.Sprint(blind["warnings"]), "validation score of") {
		t.Errorf("an agent that senses nothing gave %v, want a warning that it has gained nothing", blind)
	}
	for line, message := range map[string]string{
		"--method cem --rate 0.1":          "--rate does not apply",
		"--method cem --tries 2000":        "enough for 2000 tries",
		"--ignore east,wets":               `"wets"`,
		"--sigma 1":                        "--sigma does not apply",
		"--method cem --mutation-rate 0.1": "--mutation-rate does not apply",
		"--prune gradual":                  "needs a budget",
		"--prune snip --edges 9":           "no data",
		"--task maze --gym CartPole-v1":    "--task does not apply",
		"--gym a --env b":                  "both --gym and --env",
	} {
		refused(t, "evolve "+line, 2, message)
	}
}

func TestATrainedNetworkEvolvesAndTrainsAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	table := "position,speed,angle,spin,push\n"
	for i := range 400 {
		x := Normal(Rand(uint64(i)), 4)
		table += fmt.Sprintf("%g,%g,%g,%g,%s\n", x[0], x[1], x[2]/10, x[3], map[bool]string{true: "right", false: "left"}[x[2]+x[3] > 0])
	}
	OK(t, os.WriteFile("lessons.csv", []byte(table), 0o644))
	result(t, "train --data lessons.csv --target push --model mlp-4 --epochs 60 --rate 0.01 --out taught")
	evolved := result(
		t,
		"evolve --from taught --task cart-pole --method pgpe --sigma 0.01 --population 4 --generations 2 --no-essential --out evolved",
	)
	if evolved["validation_distance"].(float64) < 100 {
		t.Errorf("the lessons are lost: %v", evolved)
	}
	const harsh = "evolve --from taught --task cart-pole --method cem --sigma 30 --population 2 --generations 1 --no-essential"
	if got := result(t, harsh); !strings.Contains(fmt.Sprint(got["warnings"]), "smaller --sigma") || got["start"] == nil {
		t.Errorf("a search that ruins the model gave %v", got)
	}
	if notes := fmt.Sprint(evolved["notes"]); !strings.Contains(notes, "the model's left, right") {
		t.Errorf("the notes do not say which class is which action: %s", notes)
	}
	refused(t, harsh+" --normalize", 2, "would replace the scaling")
	if got := result(t, "train --start evolved --data lessons.csv --target push --epochs 1"); got["test_accuracy"].(float64) < 0.9 {
		t.Errorf("training on gave %v", got)
	}
}

func TestABareAgentExportsAsOneStep(t *testing.T) {
	t.Chdir(t.TempDir())
	result(t, "evolve --generations 1 --population 4 --no-essential --out bare")
	if got := result(t, "export bare agent.onnx"); got["state"] != 16.0 {
		t.Errorf("export gave %v", got)
	}
}

// serveDial is an environment of some steps, whose best action is 0.5.
func serveDial(steps int) {
	fmt.Printf(`{"name": "dial", "inputs": 1, "low": [0], "high": [2], "steps": %d}`+"\n", steps)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			Reset   []int
			Actions [][]float64
		}
		Must(0, json.Unmarshal(lines.Bytes(), &request))
		reply := map[string][]any{}
		for range len(request.Reset) + len(request.Actions) {
			reply["observations"] = append(reply["observations"], []int{1})
		}
		for _, a := range request.Actions {
			reply["rewards"], reply["done"] = append(reply["rewards"], -math.Abs(a[0]-0.5)), append(reply["done"], steps == 1)
		}
		Must(0, json.NewEncoder(os.Stdout).Encode(reply))
	}
}

func TestAnEnvironmentInAnotherProcess(t *testing.T) {
	env := `"` + Must(os.Executable()) + `" dial`
	t.Chdir(t.TempDir())
	evolve := func(args ...string) (status int, output string) {
		var out strings.Builder
		return cli.Run(t.Context(), experiment.Builtin(), append([]string{"evolve", "--out", "run", "--env", env}, args...), &out, &out), out.String()
	}
	if status, output := evolve("--goal", "-0.05", "--generations", "60"); status != 0 || !strings.Contains(output, "-0.05, reached") {
		t.Fatalf("status %d: %s", status, output)
	}
	refused(t, "evolve --out run --resume --generations 70", 2, "given again with --env")
	if status, output := evolve("--resume", "--generations", "70"); status != 0 || !strings.Contains(output, "to generation 70") {
		t.Errorf("status %d: %s", status, output)
	}
	refused(t, "evolve --env ./absent", 1, "does not start")

	table := "x,amount\n"
	for i := range 200 {
		table += fmt.Sprintf("%g,%g\n", float64(i)/100, float64(i)/10)
	}
	OK(t, os.WriteFile("lessons.csv", []byte(table), 0o644))
	result(t, "train --data lessons.csv --target amount --model mlp-4 --epochs 50 --rate 0.03 --out taught")
	status, output := evolve("--overwrite", "--from", "taught", "--generations", "1", "--sigma", "0.001")
	if status != 0 || !strings.Contains(output, "clipped") {
		t.Fatalf("status %d: %s", status, output)
	}
	if got := Must(Must(experiment.LoadModel("run")).Predict([][]float32{{1}})); got[0][0] != 2 {
		t.Errorf("a network that was taught 10 gives %v, want the bound 2", got)
	}
	result(t, "train --start run --data lessons.csv --target amount --epochs 1")
}

func TestEvolveWiring(t *testing.T) {
	workspace(t)
	const flags = "evolve wiring w.safetensors --data data --model mlp-8 --epochs 5 --trial-epochs 3 --rate 0.03 --generations 10 --population 4 "
	refused(t, flags+"--density 1", 2, "one fixed wiring")
	got := result(t, flags+"--edges 100 --spread erdos-renyi")
	evolved, history := got["evolved"].(map[string]any), got["history"].([]any)
	if got["trials"] != 40.0 || evolved["fitness"] != history[9] || history[9].(float64) <= history[0].(float64) {
		t.Errorf("got %v", got)
	}
	if saved := result(t, "eval w.safetensors --data data"); saved["test_loss"] != evolved["test_loss"] {
		t.Errorf("the saved model has %v, want %v", saved, evolved)
	}
	refused(t, flags, 1, "--overwrite")
}

func TestAnAgentKeepsTheLengthOfItsEpisodes(t *testing.T) {
	t.Chdir(t.TempDir())
	inEnv := func(line string) (object map[string]any) {
		var out, errs strings.Builder
		args := append(strings.Fields(line), "--json", "--env", `"`+Must(os.Executable())+`" long-dial`)
		if status := cli.Run(t.Context(), experiment.Builtin(), args, &out, &errs); status != 0 {
			t.Fatalf("%s: status %d: %s", line, status, &errs)
		}
		OK(t, json.Unmarshal([]byte(out.String()), &object))
		return object
	}
	score := inEnv("evolve --steps 2 --generations 2 --no-essential --out short")["validation_distance"].(float64)
	if loss := inEnv("lesion short --random 0")["intact"].(map[string]any)["loss"].(float64); math.Abs(loss+score) > 1e-9 {
		t.Errorf("the intact agent has the loss %v, want minus its score of %v", loss, score)
	}
	inEnv("evolve --from short --generations 1 --no-essential --out later")
	if recipe := string(Must(os.ReadFile("later/run.json"))); !strings.Contains(recipe, `"steps": 2`) {
		t.Errorf("the later run has the recipe %s, want 2 steps", recipe)
	}
}
