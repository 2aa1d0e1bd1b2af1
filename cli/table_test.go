package cli_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func withPumps(t *testing.T) {
	pumps := Must(os.ReadFile("../examples/data/pumps.csv"))
	t.Chdir(t.TempDir())
	OK(t, os.WriteFile("pumps.csv", pumps, 0o644))
	OK(t, os.WriteFile("new.csv", []byte("Temperature;VIBRATION;flow;pressure;site\n58;3,9;100;6;North\n"), 0o644))
}

const pumps = "train --data pumps.csv --target state --ignore pump,days_left "

var newPump = map[string]string{"site": "north", "pressure": "6", "flow": "100", "vibration": "3.9", "temperature": "58"}

func TestClassifyingATable(t *testing.T) {
	withPumps(t)
	trained, scored := result(t, "train --data pumps.csv --target State --ignore pump,days_left --out run"), result(t, "eval run")
	if trained["test_accuracy"].(float64) < 0.85 || scored["test_accuracy"] != trained["test_accuracy"] || scored["samples"] != 120.0 {
		t.Errorf("training gives %v and eval %v, want the same 0.85 or more on 120 rows", trained["test_accuracy"], scored)
	}
	answer := Must(Must(experiment.LoadModel("run")).Answer(newPump))
	predicted := result(t, "predict run new.csv")["predictions"].([]any)[0].(map[string]any)
	if answer.Label != "worn" || predicted["label"] != "worn" || float32(predicted["probability"].(float64)) != answer.Probability {
		t.Errorf("Go answers %+v and the command %v, want worn from both", answer, predicted)
	}
	if _, table, _ := run(t, "predict run new.csv --csv"); !strings.HasPrefix(table, "file,line,label,fine,leaking,worn\nnew.csv,2,worn,") {
		t.Errorf("the table is %q", table)
	}
}

// The units of a target change its predictions by the same factor, and nothing else.
func TestARegressionIsInItsOwnUnits(t *testing.T) {
	withPumps(t)
	OK(
		t,
		os.WriteFile(
			"large.csv",
			[]byte(strings.NewReplacer("left\n", "left\n", "\n", "e6\n").Replace(string(Must(os.ReadFile("pumps.csv"))))),
			0o644,
		),
	)
	var days []float64
	for _, name := range []string{"pumps", "large"} {
		r := result(t, "train --target days_left --ignore pump --optimizer sgd --epochs 30 --data "+name+".csv --out "+name)
		target := result(t, "eval "+name)["targets"].([]any)[0].(map[string]any)
		Near(t, "RMSE", []float64{target["rmse"].(float64)}, []float64{math.Sqrt(r["test_loss"].(float64))}, 1e-5)
		if r["test_accuracy"] != nil || target["r2"].(float64) < 0.9 {
			t.Errorf("got the accuracy %v and %v, want none and R² above 0.9", r["test_accuracy"], target)
		}
		newPump["state"] = "worn"
		days = append(days, float64(Must(Must(experiment.LoadModel(name)).Answer(newPump)).Outputs[0]))
	}
	Near(t, "days", []float64{days[0], days[1] / 1e6}, []float64{88, days[0]}, 0.15)
	Near(t, "days in other units", []float64{days[1] / 1e6}, days[:1], 0.01)
}

func TestTrainingOnKeepsTheModelAndFindsItsColumns(t *testing.T) {
	withPumps(t)
	var reversed strings.Builder
	for line := range strings.Lines(string(Must(os.ReadFile("pumps.csv")))) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		slices.Reverse(cells)
		reversed.WriteString(strings.Join(cells, ",") + "\n")
	}
	OK(t, os.WriteFile("reversed.csv", []byte(reversed.String()), 0o644))
	first := result(t, "train --data pumps.csv --target state --ignore pump,days_left --model mlp-9 --activation tanh --epochs 9 --out first")
	for _, how := range []string{"--start first", "--from first --rewind last --density 1"} {
		again := result(t, "train --data reversed.csv --epochs 1 --rate 1e-12 "+how)
		Near(t, how, []float64{again["test_loss"].(float64)}, []float64{first["test_loss"].(float64)}, 1e-6)
		if again["edges"] != first["edges"] {
			t.Errorf("%s: there are %v edges, want %v", how, again["edges"], first["edges"])
		}
		status, _, stderr := run(t, "train --data pumps.csv --out first --overwrite "+how)
		if status != 2 || !strings.Contains(stderr, "would destroy") {
			t.Errorf("%s: status %d: %s, want a refusal to overwrite the earlier run", how, status, stderr)
		}
	}
	if pruned := result(t, "train --data pumps.csv --start first --prune gradual --edges 40 --epochs 5"); pruned["edges"] != 40.0 {
		t.Errorf("there are %v edges, want 40", pruned["edges"])
	}
}

func TestASweepRanksPrunedNetworksAtTheirFinalSize(t *testing.T) {
	withPumps(t)
	result(
		t,
		"bench run --data pumps.csv --target state --ignore pump,days_left --prune one-shot --edges 1 --allow-disconnected --epochs 6 --seeds 1",
	)
	if summary := string(Must(os.ReadFile("sweeps/sweep/summary.csv"))); !strings.Contains(summary, "default,best_validation_accuracy,1,0.4") {
		t.Errorf("the summary is %s, want one variant that is no better than guessing", summary)
	}
}

func TestATicketFromATableAsksForItsData(t *testing.T) {
	t.Chdir(t.TempDir())
	OK(t, os.WriteFile("rows.csv", []byte("x,kind\n"+strings.Repeat("1,a\n2,a\n3,a\n4,a\n5,a\n6,b\n7,b\n8,b\n9,b\n10,b\n", 3)), 0o644))
	result(t, "train --data rows.csv --target kind --epochs 1 --out first")
	refused(t, "train --from first", 2, "want a table with the columns that the earlier model")
}

func TestPublicTablesTrainUntouched(t *testing.T) {
	adultTest := Shared(t, "tables/adult-test.csv.gz")
	for file, c := range map[string]struct {
		flags, note string
		accuracy    float64
	}{
		"penguins.csv":       {"--target species", `11 in "sex"`, 0.9},
		"titanic.csv":        {"--target survived --ignore alive", `177 in "age"`, 0.72},
		"adult-train.csv.gz": {"--target last --test " + adultTest, `"<=50K."`, 0.83},
		"BASEHOCK.mat":       {"", "mostly zero", 0.95},
	} {
		path := Shared(t, "tables/"+file)
		t.Run(file, func(t *testing.T) {
			t.Chdir(t.TempDir())
			trained := result(t, "train --epochs 8 --out run --data "+path+" "+c.flags)
			if notes := fmt.Sprint(trained["notes"]); trained["test_accuracy"].(float64) < c.accuracy || !strings.Contains(notes, c.note) {
				t.Errorf("got %v with the notes %s, want at least %v and %s", trained["test_accuracy"], notes, c.accuracy, c.note)
			}
			if scored := result(t, "eval run"); scored["test_accuracy"] != trained["test_accuracy"] {
				t.Errorf("eval gives %v, want %v", scored["test_accuracy"], trained["test_accuracy"])
			}
			result(t, "predict run "+path)
		})
	}
}

func TestAModelFillsGapsAsInTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	// Only the gap tells the classes apart, and the times lie far from zero.
	writeTable(t, "a.csv", "time,y", 200, func(i int) string { return []string{fmt.Sprint(1_700_000_000+i, ",known"), "NA,lost"}[i%2] })
	result(t, "train --data a.csv --epochs 60 --out run")
	net, outputs := Must(experiment.LoadModel("run")), predicted(t, "run a.csv")
	for i, time := range []string{"1700000000", ""} {
		answer := Must(net.Answer(map[string]string{"time": time}))
		if Near(t, "outputs", answer.Outputs, outputs[2*i:][:2], 1e-5); answer.Label != []string{"known", "lost"}[i] {
			t.Errorf("the time %q gives %+v", time, answer)
		}
	}
	if fill := result(t, "export run a.onnx")["fills"].(map[string]any)["time"].(float64); math.Abs(fill-1_700_000_100) > 20 {
		t.Errorf("the export fills a gap with %v, want about the median", fill)
	}
}
