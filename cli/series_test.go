package cli_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

// inTime writes a wiring in which only B carries the signal from S to M, and trials whose first step has the class.
func inTime(t *testing.T) {
	t.Chdir(t.TempDir())
	OK(t, os.WriteFile("wiring.csv", []byte("pre,post,type,synapses\nS,B,chemical,3\nB,M,chemical,2\nS,A,chemical,1\nM,G,electrical,4\n"), 0o644))
	OK(t, os.WriteFile("cells.csv", []byte("cell,type,transmitter\nS,sensory,ACh\nB,relay,GABA\nA,idle,ACh\nM,motor,\nG,motor,\n"), 0o644))
	writeTable(t, "trials.csv", "trial,x,side", 80*6, func(i int) string {
		x := 0.01 * math.Sin(float64(i))
		if i%6 == 0 {
			x += float64(i/6%2*2 - 1)
		}
		return fmt.Sprintf("%d,%v,%s", i/6, x, []string{"left", "right"}[i/6%2])
	})
}

const onTrials = "train --graph wiring.csv --neurons cells.csv --outputs motor --data trials.csv --id trial --target side "

func TestAConnectomeLearnsInTimeAndItsLesionsAreRanked(t *testing.T) {
	inTime(t)
	for i, flags := range []string{"--share --epochs 60 --rate 0.03", "--reservoir --spectral-radius 0 --dale"} {
		out := fmt.Sprint("run", i)
		r := result(t, onTrials+flags+" --out "+out)
		notes := fmt.Sprint(r["notes"])
		if r["test_accuracy"] != 1.0 || !strings.Contains(notes, "input neurons: 1 of 5 (S)") ||
			!strings.Contains(notes, "2 excitatory, 1 inhibitory and 2 free neurons, by their transmitters") {
			t.Errorf("%s: the accuracy is %v, with the notes %s", flags, r["test_accuracy"], notes)
		}
		for _, l := range result(t, "lesion "+out)["lesions"].([]any) {
			if l := l.(map[string]any); (l["accuracy"] == 1.0) != (l["name"] == "idle") {
				t.Errorf("%s: %v", flags, l)
			}
		}
		if again := result(t, "train --resume --out "+out); again["test_loss"] != r["test_loss"] {
			t.Errorf("%s: resuming changes the loss from %v to %v", flags, r["test_loss"], again["test_loss"])
		}
	}
	if n := len(result(t, "predict run0 trials.csv")["predictions"].([]any)); n != 80 {
		t.Errorf("there are %d predictions, want one for each trial", n)
	}
	result(t, "train --start run0 --data trials.csv --epochs 1 --out more")
	refused(t, onTrials+"--cell plain --synapses all", 2, "gap junctions, which need --cell leaky")
	refused(t, onTrials+"--reservoir --spectral-radius 0 --class-weights 1:5", 1, "cannot follow the loss")
	refused(t, onTrials+"--from run0 --time-constant 6", 2, "no ticket")
	result(t, onTrials+"--share --freeze recurrent.weight --epochs 1 --out held")
	weights := func(path string) []float32 { return Must(experiment.LoadModel(path)).Circuit().Budgeted()[0].Weights }
	Near(t, "frozen weights that are shared", weights("held"), weights("held/epoch-0.safetensors"), 0)
	refused(t, onTrials+"--steps 6", 2, "--substeps")
	if got := result(t, "export run0 run0.onnx"); got["state"] != 13.0 {
		t.Errorf("export gave %v, want one step with its state", got)
	}
}

func TestASimulationFollowsItsProtocol(t *testing.T) {
	inTime(t)
	result(
		t,
		"simulate wiring.csv out.csv --neurons cells.csv --spectral-radius 0 --activation linear --steps 6 --stimulate sensory@2:3=2 --silence B@4:",
	)
	isPicture(t, "out.png")
	rows := Must(csv.NewReader(Must(os.Open("out.csv"))).ReadAll())
	rates := func(name string) (all []float64) {
		for _, cell := range column(rows, name) {
			all = append(all, Must(strconv.ParseFloat(cell, 64)))
		}
		return all
	}
	d := math.Exp(-0.5)
	s2, s3 := 2*(1-d), 2*(1-d*d)
	Near(t, "S", rates("S"), []float64{0, s2, s3, s3 * d, s3 * d * d, s3 * d * d * d}, 1e-6)
	Near(t, "B", rates("B"), []float64{0, 0, 3 * s2 * (1 - d), 0, 0, 0}, 1e-6)
	refused(t, "simulate wiring.csv out.csv", 1, "--overwrite")
	refused(t, "simulate wiring.csv other.csv --spectral-radius 0 --stimulate S@5:200", 2, "steps from 1 to 100")
}

func TestPartsOfARowShareOneScaling(t *testing.T) {
	inTime(t)
	writeTable(t, "rows.csv", "cue,delay,label", 100, func(i int) string { return fmt.Sprintf("%d,%v,%d", i%2*2-1, 0.01*math.Sin(float64(i)), i%2) })
	result(t, "train --graph wiring.csv --data rows.csv --sequence --steps 2 --epochs 1 --out run")
	scaling := Must(experiment.LoadModel("run")).Layers()[0].(*layers.Scale).Scaling()
	Near(t, "the deviations", scaling.Deviation, []float64{math.Sqrt(0.5), math.Sqrt(0.5)}, 0.01)
}
