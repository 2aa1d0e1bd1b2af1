package cli_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// needles writes a table whose class follows from the columns a, which has gaps, and kind. The eight others are noise or constant.
func needles(t *testing.T) {
	t.Chdir(t.TempDir())
	text, rng := "n1,n2,a,n3,color,kind,n4,n5,n6,same,y\n", Rand(1)
	for i := range 500 {
		v, kind := Normal(rng, 7), rng.IntN(3)
		a := fmt.Sprint(v[6])
		if i%25 == 0 {
			a = ""
		}
		text += fmt.Sprintf("%v,%v,%s,%v,c%d,k%d,%v,%v,%v,7,%v\n", v[0], v[1], a, v[2], rng.IntN(4), kind, v[3], v[4], v[5], v[6] > float32(kind-1))
	}
	OK(t, os.WriteFile("rows.csv", []byte(text), 0o644))
}

const onNeedles = "train --data rows.csv --model mlp-16 "

func rankedColumns(t *testing.T, model string) []string {
	return lists.Map(result(t, "inspect "+model)["columns"].([]any), func(c any) string { return c.(map[string]any)["name"].(string) })
}

func TestACompactModelAsksOnlyForItsColumns(t *testing.T) {
	needles(t)
	const pruned = onNeedles + "--prune gradual --edges 14 --epochs 60 --rate 0.01 "
	whole, compact := result(t, pruned+"--out whole"), result(t, pruned+"--compact --out compact")
	result(t, "prune whole later.safetensors --compact")
	if !strings.Contains(fmt.Sprint(compact["notes"]), "kept 2 of the 10 columns: a, kind") {
		t.Errorf("the notes are %v", compact["notes"])
	}
	OK(t, os.WriteFile("two.csv", []byte("kind,a\nk2,0.3\n"), 0o644))
	refused(t, "predict whole two.csv", 1, "n1")
	record := map[string]string{"kind": "k2", "a": "0.3", "color": "c1", "same": "7"}
	for i := range 6 {
		record[fmt.Sprint("n", i+1)] = "9"
	}
	want := Must(Must(experiment.LoadModel("whole")).Answer(record)).Outputs
	for _, model := range []string{"compact", "later.safetensors"} {
		if got := rankedColumns(t, model); !slices.Equal(got, rankedColumns(t, "whole")) || len(got) != 2 {
			t.Errorf("%s uses %v, want the same two columns as before", model, got)
		}
		Near(t, model, Must(Must(experiment.LoadModel(model)).Answer(map[string]string{"kind": "k2", "a": "0.3"})).Outputs, want, 1e-5)
		result(t, "predict "+model+" two.csv")
		scored := result(t, "eval "+model+" --data rows.csv")
		for _, figure := range []string{"test_accuracy", "test_balanced_accuracy", "test_auc"} {
			Near(t, figure, []float64{scored[figure].(float64)}, []float64{whole[figure].(float64)}, 1e-3)
		}
	}
	if shape := fmt.Sprint(result(t, "export compact small.onnx")["shape"]); shape != "[5]" {
		t.Errorf("the export takes %s, want a number, its indicator and three categories", shape)
	}
	if net := Must(experiment.LoadModel("whole")); Must(net.Compact()).Inputs() != net.Inputs() {
		t.Error("Compact has changed the inputs")
	}
	result(t, "train --start compact --data rows.csv --epochs 1")
}

func TestCompactingColumnsKeepsThePredictionsOfAnyModel(t *testing.T) {
	needles(t)
	for _, model := range []string{
		"mlp", "mlp-8-8 --residual --norm batch", "mlp-8 --norm layer", "mlp-8 --density 0.1", "gnp-177 --steps 3", "gnp-177 --cell leaky --steps 3",
	} {
		trained := result(t, "train --data rows.csv --epochs 1 --compact --overwrite --out run --model "+model)
		Near(t, model, []float64{result(t, "eval run")["test_loss"].(float64)}, []float64{trained["test_loss"].(float64)}, 1e-5)
		if slices.Contains(rankedColumns(t, "run"), "same") {
			t.Errorf("%s uses a constant column", model)
		}
	}
}

func TestTheLassoSinglesOutTheColumnsThatMatter(t *testing.T) {
	needles(t)
	noise := func(lasso string) (share float64) {
		result(t, onNeedles+"--epochs 60 --overwrite --out run --lasso "+lasso)
		for _, c := range result(t, "inspect run")["columns"].([]any) {
			if c := c.(map[string]any); c["name"] != "a" && c["name"] != "kind" {
				share += c["share"].(float64)
			}
		}
		return share
	}
	if with, without := noise("0.3"), noise("0"); with > without/3 {
		t.Errorf("noise has %v of the weight, and without the lasso %v", with, without)
	}
}

func TestCrossValidation(t *testing.T) {
	needles(t)
	plain, crossed := result(t, onNeedles+"--epochs 9 --out plain"), result(t, onNeedles+"--epochs 9 --folds 4 --out crossed")
	sameFiles(t, "plain/model.safetensors", "crossed/model.safetensors")
	cv := crossed["cross_validation"].(map[string]any)
	figure := func(name string) []float64 {
		return lists.Map(cv["folds"].([]any), func(fold any) float64 { return fold.(map[string]any)[name].(float64) })
	}
	for _, name := range []string{"accuracy", "balanced_accuracy", "auc", "loss"} {
		mean, deviation := stat.MeanStdDev(figure("test_"+name), nil)
		got := cv[name].(map[string]any)
		Near(t, name, []float64{got["mean"].(float64), got["deviation"].(float64)}, []float64{mean, deviation}, 1e-12)
	}
	Near(t, "the folds' rows", figure("samples"), []float64{125, 125, 125, 125}, 0)
	for fold := range 4 { // eval leaves out the rows that a model has learned from
		scored := result(t, fmt.Sprintf("eval crossed/fold-%d.safetensors --data rows.csv", fold+1))
		Near(t, "a fold", []float64{scored["samples"].(float64), scored["test_loss"].(float64)}, []float64{125, figure("test_loss")[fold]}, 1e-6)
	}
	if plain["cross_validation"] != nil {
		t.Error("a run without folds has a cross-validation")
	}
	refused(t, onNeedles+"--folds 1", 2, "want 2 to")
	refused(t, "train --data rows.csv --start plain --folds 3", 2, "no earlier model")
	if _, summary, _ := run(t, "train --data rows.csv --target n1 --epochs 1 --folds 2"); !strings.Contains(summary, "cross-validated RMSE") {
		t.Errorf("the summary of a regression is %s", summary)
	}
}

func TestACrossValidationResumesInTheMiddleOfAFold(t *testing.T) {
	needles(t)
	spec := experiment.Spec{Data: "rows.csv", Model: "mlp-16", Epochs: 6, Folds: 3, Prune: "gradual", Budget: experiment.Budget{Edges: 40}}
	want := Must(experiment.Builtin().Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: "whole"}}))
	ctx, cancel := context.WithCancel(t.Context())
	epochs := 0
	stop := train.EachEpoch(func(train.Epoch) {
		if epochs++; epochs == 15 { // the model, a fold and a half
			cancel()
		}
	})
	options := experiment.Options{Folder: experiment.Folder{Dir: "run"}, Watchers: []train.Callback{stop}}
	Fails(t, Err(experiment.Builtin().Train(ctx, spec, options)), "fold 2 of 3")
	options.Resume = true
	got := Must(experiment.Builtin().Train(t.Context(), experiment.Spec{}, options))
	if *got.CrossValidation.Loss != *want.CrossValidation.Loss || epochs != 24 {
		t.Errorf("after %d epochs the loss is %v, want 24 and %v", epochs, got.CrossValidation.Loss, want.CrossValidation.Loss)
	}
	sameFiles(t, "run/model.safetensors", "whole/model.safetensors")
}

func TestASmallTableHoldsOutRowsOnlyToChooseOn(t *testing.T) {
	needles(t)
	for flags, want := range map[string]any{"": nil, "--patience 3": 40.0, "--validation 0.2": 80.0} {
		if got := result(t, onNeedles+"--epochs 1 "+flags)["validation_samples"]; got != want {
			t.Errorf("%q validates on %v rows, want %v", flags, got, want)
		}
	}
	page := result(t, "bench run --data rows.csv --model mlp,mlp-4 --epochs 1 --seeds 1")["report"].(string)
	for _, want := range []string{"do on the validation set", "Test AUC", "Test balanced accuracy"} {
		if !strings.Contains(string(Must(os.ReadFile(page))), want) {
			t.Errorf("a sweep's report lacks %q", want)
		}
	}
}

func TestAWideSparseTableGetsLargerBatches(t *testing.T) {
	t.Chdir(t.TempDir())
	var text strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&text, "%d %d:1 %d:2\n", i%2, 1+i, 6001+i)
	}
	OK(t, os.WriteFile("words.svm", []byte(text.String()), 0o644))
	result(t, "train --data words.svm --epochs 1 --model mlp-2 --out run")
	if batch := storedSpec(t, "run")["batch"]; batch != 96.0 || Must(layers.Load("run/model.safetensors")).Inputs() != 12000 {
		t.Errorf("the batch is %v, want the 96 that leave 4,800 rows 50 steps", batch)
	}
}

// The first release stored only the settings that were asked for.
func TestARunOfTheFirstReleaseKeepsItsDefaults(t *testing.T) {
	needles(t)
	OK(t, os.Mkdir("run", 0o755))
	OK(t, os.WriteFile("run/run.json", []byte(`{"version": 1, "command": "train", "spec": {"data": "rows.csv", "model": "mlp-4"}}`), 0o644))
	recipe := result(t, "train --resume --out run")["recipe"].(map[string]any)
	for name, want := range map[string]any{"validation": 0.1, "patience": 30.0, "dropout": 0.0, "weight-decay": 0.0, "lasso": nil} {
		if recipe[name] != want {
			t.Errorf("%s is %v, want %v", name, recipe[name], want)
		}
	}
}

func TestTheWeightDecayIsTunedToTheNoise(t *testing.T) {
	t.Chdir(t.TempDir())
	for noise, want := range map[float32]string{0: "0.005", 5: "0.08"} {
		text, rng := "a,b,c,d,y\n", Rand(1)
		for range 125 {
			v := Normal(rng, 5)
			text += fmt.Sprintf("%v,%v,%v,%v,%v\n", v[0], v[1], v[2], v[3], v[0]+noise*v[4] > 0)
		}
		OK(t, os.WriteFile("rows.csv", []byte(text), 0o644))
		first := result(t, "train --data rows.csv --model mlp-16 --out run --overwrite")
		if notes := fmt.Sprint(first["notes"]); !strings.Contains(notes, "chose a weight decay of "+want+",") {
			t.Errorf("with a noise of %v the notes are %s, want a decay of %s", noise, notes, want)
		}
		if longer := result(t, "train --out run --resume --epochs 301"); longer["epochs"] != 301.0 {
			t.Errorf("the resumed run ends at epoch %v", longer["epochs"])
		}
	}
	if recipe := result(t, "train --data rows.csv --model mlp --weight-decay 0.1")["recipe"].(map[string]any); recipe["tune-decay"] != nil {
		t.Error("a weight decay that was given is tuned")
	}
}
