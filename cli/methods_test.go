package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

func TestAMethodsSettingIsSetStoredAndResumed(t *testing.T) {
	workspace(t)
	const rigl = "train --model mlp-8 --prune rigl --density 0.3 --epochs 2 --batch 8 "
	result(t, rigl+"--out usual")
	r := result(t, rigl+"--set RigL.every=2 --set rigl.share=0.50 --out often")
	if got := r["recipe"].(map[string]any)["set"]; !strings.HasPrefix(fmt.Sprint(got), "rigl.share=0.5,rigl.every=2,rigl.until=0.75") {
		t.Errorf("the recipe has %q, want all of rigl's settings", got)
	}
	if string(Must(os.ReadFile("usual/model.safetensors"))) == string(Must(os.ReadFile("often/model.safetensors"))) {
		t.Error("the settings change nothing")
	}
	result(t, "train --resume --epochs 3 --set rigl.share=.5 --out often")
	refused(t, "train --resume --epochs 4 --set rigl.every=3 --out often", 2, "rigl.every is 3, want 2")
	for setting, want := range map[string]string{
		"rigl.evry=2": "every", "rigl.every=-1": "0 or more", "rigl.every=2,3": "bench run", "every=2": "as in rigl.every=50",
		"gradual.to=0.5": "needs the method gradual", "rigl.floor=0": "--spread global",
	} {
		refused(t, rigl+"--set "+setting, 2, want)
	}
	r = result(t, "train --model mlp-8 --prune lottery --epochs 2 --set lottery.rounds=2 --out lottery")
	if got := r["recipe"].(map[string]any)["rounds"]; got != 2.0 {
		t.Errorf("the lottery has %v rounds, want 2", got)
	}
}

func TestASweepVariesAndTunesAMethodsSettings(t *testing.T) {
	workspace(t)
	OK(t, os.WriteFile("a.toml", []byte("model = 'mlp-8'\nepochs = 2\nseeds = 1\nprune = ['set', 'gradual']\nedges = [300, 200]\n"+
		"set.share = [0.1, 0.5]\n[tune]\ngradual.to = [0.3, 0.9]\n"), 0o644))
	wantTally(t, result(t, "bench run a.toml"), 8, 0)
	wantTally(t, result(t, "bench run a.toml --set set.share=0.5,0.7"), 8, 6)
	table := string(Must(os.ReadFile("sweeps/a/methods.md")))
	if !strings.Contains(table, "| Method | 300 edges | 200 edges |") || !strings.Contains(table, "| set, set.share 0.7 |") ||
		!strings.Contains(table, "| gradual |") {
		t.Errorf("the table of methods is\n%s", table)
	}
	refused(t, "bench run a.toml --set rigl.every=1,2", 2, "rigl.every applies to none")
}

func TestAReportShowsAMethodThatFailed(t *testing.T) {
	workspace(t)
	run(t, "bench run --model mlp-8 --prune gradual,iterative --edges 3000,2 --epochs 1 --seeds 1 --allow-disconnected=false")
	if table := string(Must(os.ReadFile("sweeps/sweep/methods.md"))); !strings.Contains(table, " | failed |") {
		t.Errorf("the table of methods is\n%s", table)
	}
}

func TestPruningAfterTrainingLooksAtData(t *testing.T) {
	t.Chdir(t.TempDir())
	row := func(i int) string { // the columns are copies of one another, so one can make up for all
		x := Normal(Rand(uint64(i)), 1)[0]
		return strings.Repeat(fmt.Sprint(x, ","), 5) + fmt.Sprint(x)
	}
	writeTable(t, "a.csv", "a,b,c,d,e,f,y", 300, func(i int) string { return fmt.Sprint(row(i), ",", Normal(Rand(uint64(i)), 1)[0]) })
	writeTable(t, "new.csv", "a,b,c,d,e,f", 100, func(i int) string { return row(1000 + i) })
	result(t, "train --data a.csv --model mlp --epochs 200 --lasso 0 --weight-decay 0.01 --out run")
	loss := func(flags string) float64 {
		result(t, "prune run thin.safetensors --overwrite --edges 1 "+flags)
		return result(t, "eval thin.safetensors --data a.csv")["test_loss"].(float64)
	}
	plain, labeled, unlabeled := loss(""), loss("--prune sparsegpt --data a.csv"), loss("--prune sparsegpt --data new.csv")
	if plain < 0.1 || labeled > 0.01 || unlabeled > 0.01 {
		t.Errorf("the losses are %v by magnitude, and %v and %v with corrections: want only the first to be large", plain, labeled, unlabeled)
	}
	refused(t, "prune run x.safetensors --edges 1 --prune wanda", 2, "want --data")
	refused(t, "prune run x.safetensors --edges 1 --prune rigl --data a.csv", 2, "works while a network trains")
}

func TestATeacherMustNotKnowTheTestRows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	result(t, "train --data a.csv --epochs 2 --out teacher")
	result(t, "train --data a.csv --epochs 2 --teacher teacher --out student")
	result(t, "train --resume --epochs 3 --out student")
	if got := result(t, "train --data a.csv --epochs 2 --teacher teacher --test-share 0.6")["test_samples"]; got != 40.0 {
		t.Errorf("the student has %v test rows, want the 40 that the teacher held out", got)
	}
	refused(t, "train --data a.csv --epochs 2 --teacher teacher --folds 3", 2, "no earlier model or teacher")
	wantTally(t, result(t, "bench run --data a.csv --epochs 1 --seeds 1 --teacher none,teacher"), 2, 0)
	_, _, stderr := run(t, "bench report sweeps")
	for _, text := range []string{stderr, string(Must(os.ReadFile("sweeps/sweep/ranking.md")))} {
		if !strings.Contains(text, "tested on different samples") {
			t.Errorf("no warning of the different test sets is in %s", text)
		}
	}
	result(t, "train --data a.csv --epochs 2 --validation 0.1 --out validated")
	result(t, "bench run --data a.csv --epochs 1 --seeds 2 --teacher none,validated")
	if report := string(Must(os.ReadFile("sweeps/sweep/report.html"))); !strings.Contains(report, "are ranked by the test set") {
		t.Error("the report ranks by validation samples that the variants do not share")
	}
}

// The last feature varies only in the teacher's first row, so the student's own table has other checksums.
func TestATeacherKnowsItsRowsInATableWithAConstantColumn(t *testing.T) {
	t.Chdir(t.TempDir())
	row := func(i int) string { return fmt.Sprint(min(i, 1), ",", noise(i)) }
	writeTable(t, "a.csv", "rare,"+noiseHeader, 200, row)
	writeTable(t, "b.csv", "rare,"+noiseHeader, 150, func(i int) string { return row(i + 1) })
	result(t, "train --data a.csv --epochs 1 --test-share 0.05 --out teacher")
	teacher, data := Must(experiment.LoadModel("teacher")), Must(datasets.ReadTable(t.Context(), "b.csv", datasets.TableOptions{}))
	Fails(t, train.CheckTeacher(train.Teacher{Net: teacher}, Must(models.MLP(models.For(data), 4)), data), "has learned from rows")
	if got := result(t, "train --data b.csv --epochs 1 --teacher teacher")["test_samples"].(float64); got > 10 {
		t.Errorf("the student has %v test rows, want at most the teacher's 10", got)
	}
}

func TestCompactionDoesNotShiftTiles(t *testing.T) {
	workspace(t)
	refused(t, "train --model mlp-8 --prune 2:4 --compact --epochs 1", 2, "--compact")
	result(t, "train --model mlp-8 --density 1 --epochs 1 --out run")
	refused(t, "prune run x.safetensors --block 4x1 --density 0.5 --compact", 2, "--compact")
}

func TestPruningLeavesAModelItsTestRows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	want := result(t, "train --data a.csv --epochs 2 --out dense")["test_samples"]
	result(t, "prune dense thin.safetensors --prune wanda --density 0.5 --data a.csv")
	if got := result(t, "eval thin.safetensors --data a.csv")["samples"]; got != want {
		t.Errorf("the pruned model has %v test rows, want %v", got, want)
	}
	result(t, "train --data a.csv --epochs 2 --teacher thin.safetensors")
}

func TestASweepComparesOnlyVariantsWithTheSameTestRows(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	result(t, "train --data a.csv --epochs 2 --out all")
	result(t, "train --data a.csv --epochs 2 --validation 0.1 --out most")
	result(t, "bench run --data a.csv --start all,most --prune gradual,one-shot --density 0.5 --epochs 2 --seeds 2")
	for line := range strings.Lines(string(Must(os.ReadFile("sweeps/sweep/tests.csv")))) {
		if strings.Contains(line, "start all") && strings.Contains(line, "start most") {
			t.Errorf("the sweep compares different rows: %s", line)
		}
	}
	if page := string(Must(os.ReadFile("sweeps/sweep/report.html"))); !strings.Contains(page, "test set 2 of 40 samples") {
		t.Error("the report does not tell the test sets apart")
	}
}

func TestPruningWithoutATestTakesTheTrainingRowsAndTheirTargets(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	writeTable(t, "b.csv", noiseHeader, 50, func(i int) string { return noise(1000 + i) })
	result(t, "train --data a.csv --test b.csv --validation 0.25 --epochs 2 --out dense")
	pruned := result(t, "prune dense thin.safetensors --prune wanda --density 0.5 --data a.csv")
	if notes := fmt.Sprint(pruned["notes"]); !strings.Contains(notes, "took 150 rows with their targets") {
		t.Errorf("the notes are %s, want the 150 training rows taken", notes)
	}
}

func TestASweepComparesBlocksWithNone(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	wantTally(t, result(t, "bench run --data a.csv --epochs 2 --seeds 1 --prune gradual,bio --block none,4x1 --edges 400"), 3, 0)
}

func TestAnInitializerKeepsToASpreadThatIsGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	const common = " --init lightning --density 0.03 --limit 200 --epochs 1"
	first := func(r map[string]any) any { return r["layers"].([]any)[0].(map[string]any)["edges"] }
	if given, free := result(t, "train --spread uniform"+common), result(t, "train"+common); first(given) != 7056.0 || first(free) == 7056.0 {
		t.Errorf("the first layer has %v edges with the spread and %v without, want 3%% only with it", first(given), first(free))
	}
	for _, spread := range []string{"", " --spread uniform"} {
		result(t, "bench run --seeds 1 --out sweeps"+spread+common)
		if table := string(Must(os.ReadFile("sweeps/sweep/layers.csv"))); strings.Contains(table, ",7056,") != (spread != "") {
			t.Errorf("with %q a sweep has the layers %s", spread, table)
		}
	}
}
