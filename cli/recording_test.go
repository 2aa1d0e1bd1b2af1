package cli_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/examples/recording/animal"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

// imaging moves to a folder with a wiring, and the traces that an animal with that wiring gives.
func imaging(t *testing.T, trials int) {
	path := Must(filepath.Abs("../examples/data/circuit.csv"))
	t.Chdir(t.TempDir())
	OK(t, os.WriteFile("wiring.csv", Must(os.ReadFile(path)), 0o644))
	g, _, err := graphfile.Read(t.Context(), path, graphfile.Options{Synapses: "all", GapsApart: true})
	OK(t, err)
	OK(t, animal.New(g, 1).Write(".", trials))
}

const onTraces = "train --graph wiring.csv --neurons neurons.csv --id trial "

func TestTheTrueWiringPredictsUnrecordedNeurons(t *testing.T) {
	imaging(t, 20)
	heldOut := map[string][]float64{}
	for seed := range 3 {
		for _, null := range []string{"none", "degree-preserving"} {
			r := result(
				t,
				fmt.Sprintf("%s--data traces.csv --hold-out seen=false --epochs 60 --rate 0.03 --seed %d --null %s", onTraces, seed+1, null),
			)
			if heldOut[null] = append(heldOut[null], r["held_out_correlation"].(float64)); null == "none" && r["test_correlation"].(float64) < 0.9 {
				t.Errorf("the recorded neurons have a correlation of %v, want 0.9", r["test_correlation"])
			}
		}
	}
	if test := Must(stats.Welch(heldOut["none"], heldOut["degree-preserving"])); test.Difference < 0.3 || test.TwoSided() > 0.01 {
		t.Errorf("the unrecorded neurons have the correlations %v, want those of the true wiring far higher", heldOut)
	}
}

// rewrite copies traces.csv with a change to each cell below the header.
func rewrite(t *testing.T, path string, change func(trial, column, cell string) string) {
	rows := Must(csv.NewReader(strings.NewReader(string(Must(os.ReadFile("traces.csv"))))).ReadAll())
	for _, row := range rows[1:] {
		for k := range row {
			row[k] = change(row[0], rows[0][k], row[k])
		}
	}
	var text strings.Builder
	OK(t, csv.NewWriter(&text).WriteAll(rows))
	OK(t, os.WriteFile(path, []byte(text.String()), 0o644))
}

func valuesOf(run string) []float32 {
	return lists.Flat(Must(experiment.LoadModel(run)).Params(), (*layers.Param).Values)
}

func TestNothingIsLearnedFromAHeldOutNeuron(t *testing.T) {
	imaging(t, 10)
	instead := func(other string) func(_, column, cell string) string {
		return func(_, column, cell string) string {
			if column == "M01" {
				return other
			}
			return cell
		}
	}
	rewrite(t, "other.csv", instead("7"))
	rewrite(t, "empty.csv", instead(""))
	r := result(t, onTraces+"--epochs 2 --data traces.csv --hold-out M01 --out held")
	result(t, onTraces+"--epochs 2 --data other.csv --hold-out M01 --out other")
	result(t, onTraces+"--epochs 2 --data empty.csv --out empty")
	Near(t, "with other values", valuesOf("other"), valuesOf("held"), 0)
	Near(t, "with none", valuesOf("empty"), valuesOf("held"), 0)
	isPicture(t, "held/fit.png")
	for _, again := range []string{"eval held", "train --resume --out held"} {
		if e := result(t, again); e["test_loss"] != r["test_loss"] || e["held_out_correlation"] != r["held_out_correlation"] {
			t.Errorf("%s gives the loss %v and the correlation %v, want those of the run", again, e["test_loss"], e["held_out_correlation"])
		}
	}
	refused(t, "train --start held --data traces.csv --hold-out M02", 1, "has not learned from")
	refused(t, onTraces+"--data traces.csv --target M01,M02 --hold-out M01,I01", 1, "I01, whose trace is a stimulus")
	if target := fmt.Sprint(result(t, "eval held")["targets"]); !strings.Contains(target, "held_out:true mae:<nil> name:M01 r2:<nil> rmse:<nil>") {
		t.Errorf("the targets are %s, want no errors for M01", target)
	}
	result(t, onTraces+"--epochs 1 --data traces.csv --out all")
	later := result(t, "train --start all --epochs 1 --data empty.csv")
	if warnings := fmt.Sprint(later["warnings"]); !strings.Contains(warnings, "forget them: M01") {
		t.Errorf("the warnings are %s, want one of M01", warnings)
	}
	result(t, "export held held.onnx")
	result(t, "simulate held rates.csv --data traces.csv")
}

func TestAnimalsWithOtherCellsAndOneStimulusArePooled(t *testing.T) {
	imaging(t, 10)
	rewrite(t, "pooled.csv", func(trial, column, cell string) string {
		switch {
		case strings.HasPrefix(column, "stim_"):
			return "1"
		case column[0] == 'M' && trial < "5", column[0] == 'I' && trial >= "5":
			return "NA"
		}
		return cell
	})
	r := result(t, onTraces+"--epochs 2 --data pooled.csv --out pooled")
	if notes := fmt.Sprint(r["notes"]); r["test_samples"] != 200.0 || !strings.Contains(notes, "are missing, and add no loss") {
		t.Errorf("%v steps are tested, with the notes %s", r["test_samples"], notes)
	}
}

func TestAColumnThatIsNoNeuronMustBeDeclared(t *testing.T) {
	imaging(t, 10)
	text := string(Must(os.ReadFile("traces.csv")))
	OK(t, os.WriteFile("odd.csv", []byte(strings.Replace(text, ",M01", ",M01?", 1)), 0o644))
	refused(t, onTraces+"--data odd.csv", 1, "neither neurons of the wiring nor stimuli")
	refused(t, onTraces+"--data odd.csv --target M02,M01?", 1, "these are none: M01?")
	refused(t, onTraces+"--data traces.csv --outputs M01", 2, "no others are read out")
	r := result(t, onTraces+"--data odd.csv --column M01?=number --epochs 1")
	if !strings.Contains(fmt.Sprint(r["notes"]), "mixed into the input neurons: M01?") {
		t.Errorf("the notes are %v", r["notes"])
	}
	if r := result(t, onTraces+"--data traces.csv --target M01,M02 --by-name=false --epochs 1"); r["test_correlation"] != nil {
		t.Error("the run has a calcium filter, want a read-out")
	}
}

// Only its resting potential lets L fire, since all that reaches it inhibits.
func TestEdgesKeepTheirSignsAndCellsRest(t *testing.T) {
	inTime(t)
	OK(t, os.WriteFile("eye.csv", []byte("pre,post,synapses,sign\nR,L,5,-1\nR,Z,1,1\nR,Y,1,\nL,M,4,-1\nL,Z,1,1\n"), 0o644))
	OK(t, os.WriteFile("rest.csv", []byte("id;rest\nR;0,5\nL;1,5\nM;1\nZ;0\nY;0\n"), 0o644))
	const onEye = "train --graph eye.csv --inputs R --outputs M --data trials.csv --id trial --target side --activation relu --edge-signs " +
		"--epochs 40 --rate 0.03 --freeze recurrent.bias --seed 2 --out eye --overwrite "
	for flags, learns := range map[string]bool{"--resting-potential 0": false, "": true, "--neurons rest.csv --resting-potential rest": true} {
		if r := result(t, onEye+flags); (r["test_accuracy"] == 1.0) != learns {
			t.Errorf("with %q the accuracy is %v", flags, r["test_accuracy"])
		}
	}
	result(t, onEye+"--neurons rest.csv --resting-potential rest")
	l := Must(experiment.LoadModel("eye")).Recurrent()
	g, kept := l.Graph(), map[string]int8{}
	for i, e := range g.Wiring.All() {
		kept[g.Name(e.Source)+g.Name(e.Target)] = l.KeptSigns()[i]
		l.Weights().Values()[i] = -1
	}
	if fmt.Sprint(kept) != "map[LM:-1 LZ:1 RL:-1 RY:0 RZ:1]" || l.Bias().Values()[slices.Index(g.Names, "L")] != 1.5 {
		t.Errorf("the edges keep the signs %v, and the biases are %v", kept, l.Bias().Values())
	}
	if l.EnforceSigns(); (&graph.Layer{Weights: l.Weights().Values()}).NegativeShare() != 0.6 {
		t.Errorf("the weights are %v, want the two that excite at 0", l.Weights().Values())
	}
	refused(t, onEye+"--resting-potential -65", 2, "millivolts")
	refused(t, onTrials+"--edge-signs", 2, "no edge of the wiring is negative")
}

func TestEvolutionTakesAWiringAsTrainingDoes(t *testing.T) {
	inTime(t)
	const wiring = " --graph wiring.csv --neurons cells.csv --dale --graph-weights --cell leaky --null random --seed 3 --outputs motor "
	result(t, "train"+wiring+"--data trials.csv --id trial --target side --epochs 1 --freeze recurrent --out trained")
	r := result(t, "evolve"+wiring+"--task cart-pole --method pgpe --sigma 1e-9 --generations 1 --population 4 --out evolved")
	trained, evolved := Must(experiment.LoadModel("trained")).Recurrent().Graph(), Must(experiment.LoadModel("evolved")).Recurrent().Graph()
	if !trained.Wiring.Equal(evolved.Wiring) || !slices.Equal(trained.Signs, evolved.Signs) || evolved.Gaps == nil {
		t.Errorf(
			"evolution has the edges %v, want the %v of training, with its signs and gap junctions",
			evolved.Wiring.Edges(),
			trained.Wiring.Edges(),
		)
	}
	Near(t, "the weights", evolved.Weights, trained.Weights, 1e-5)
	if intact := result(t, "lesion evolved")["intact"].(map[string]any); intact["loss"] != -r["validation_distance"].(float64) {
		t.Errorf("the intact agent has the loss %v, want minus its score of %v", intact["loss"], r["validation_distance"])
	}
}

func TestALaterFileMustHaveTheStimuliAndTheSpacingOfTraining(t *testing.T) {
	imaging(t, 10)
	rewrite(t, "blank.csv", func(_, column, cell string) string {
		if strings.HasPrefix(column, "stim_") && cell == "0" {
			return ""
		}
		return cell
	})
	result(t, onTraces+"--epochs 2 --data traces.csv --out zeros")
	if result(t, onTraces+"--epochs 2 --data blank.csv --out blank"); !slices.Equal(valuesOf("zeros"), valuesOf("blank")) {
		t.Error("empty stimuli give another model than zeros do")
	}
	rewrite(t, "slow.csv", func(_, column, cell string) string {
		if column == "time" {
			return fmt.Sprint(1.2 * Must(strconv.ParseFloat(cell, 64)))
		}
		return cell
	})
	rewrite(t, "one.csv", func(trial, column, cell string) string {
		if column == "time" && trial == "3" {
			return cell + "0"
		}
		return cell
	})
	if code, _, stderr := run(t, "predict zeros one.csv"); code == 0 || !strings.Contains(stderr, `the rows of series "3" are 10 apart`) {
		t.Errorf("one slow trial gives the status %d and %q, want it refused", code, stderr)
	}
	result(t, "simulate zeros rates.csv --data one.csv --accept-unseen")
	text := string(Must(os.ReadFile("traces.csv")))
	OK(t, os.WriteFile("more.csv", []byte(strings.Replace(strings.ReplaceAll(text, "\n", ",1\n"), ",1\n", ",stim_M02\n", 1)), 0o644))
	for file, want := range map[string]string{"slow.csv": "are 1.2 apart, while the model has learned from steps of 1", "more.csv": "stimuli stim_M02"} {
		if code, _, stderr := run(t, "predict zeros "+file); code == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s gives %q, want a refusal with %q", file, stderr, want)
		}
	}
	result(t, "train --start zeros --data slow.csv --epochs 1 --out both")
	for _, line := range []string{"predict zeros traces.csv", "predict zeros slow.csv --accept-unseen", "predict both slow.csv"} {
		if code, _, stderr := run(t, line); code != 0 || strings.Contains(stderr, "does not take") {
			t.Errorf("%s gives %q, want answers and no column left out", line, stderr)
		}
	}
}

func TestEachNamedInputOfAnAgentTakesOneObservation(t *testing.T) {
	imaging(t, 1)
	const evolve = "evolve --graph wiring.csv --inputs S04,S01,S02,S03 --task cart-pole --method pgpe --generations 2 --population 4 "
	for flags, want := range map[string]string{"direct": "recurrent", "mixed --direct=false": "encoder"} {
		result(t, evolve+"--out "+flags)
		dir := strings.Fields(flags)[0]
		result(t, "evolve --resume --generations 3 --out "+dir)
		net := Must(experiment.LoadModel(dir))
		first := net.Recurrent().Graph().Name(net.Recurrent().Dynamics().InputNeurons[0])
		if got := net.Synapses()[0].Name(); got != want || first != "S04" {
			t.Errorf("with %s the observations enter %s, and the first input neuron is %s: want %s and S04", flags, got, first, want)
		}
	}

	// A recipe of an earlier release lacks the setting, and has an encoder.
	recipe := regexp.MustCompile(`"direct": *false,`).ReplaceAll(Must(os.ReadFile("mixed/run.json")), nil)
	OK(t, os.WriteFile("mixed/run.json", recipe, 0o644))
	result(t, "evolve --resume --generations 4 --out mixed")
}

func TestLeakyCellsHaveNoRankingOfColumns(t *testing.T) {
	imaging(t, 10)
	result(t, onTraces+"--epochs 1 --data traces.csv --out fit")
	if _, shown, _ := run(t, "inspect fit"); !strings.Contains(shown, "The model uses") || strings.Contains(shown, "share of the weight") {
		t.Errorf("inspect shows %s, want no ranking by paths that leave the gap junctions out", shown)
	}
}

func TestADrawingShowsTheSignsOfTransmitters(t *testing.T) {
	t.Chdir(t.TempDir())
	OK(t, os.WriteFile("wiring.csv", []byte("pre,post,synapses\nA,B,3\nB,A,2\n"), 0o644))
	OK(t, os.WriteFile("cells.csv", []byte("id,transmitter\nA,GABA\nB,ACh\n"), 0o644))
	result(t, "graph draw wiring.csv wiring.svg --neurons cells.csv")
	if !strings.Contains(string(Must(os.ReadFile("wiring.svg"))), "negative weight, down to -3") {
		t.Error("the legend has no negative weight, want the -3 of A")
	}
}

func TestARunWarnsOfRecordedNeuronsThatStaySilent(t *testing.T) {
	imaging(t, 10)
	r := result(t, onTraces+"--epochs 1 --data traces.csv --activation relu --resting-potential -10")
	if warnings := fmt.Sprint(r["warnings"]); !strings.Contains(warnings, "recorded neurons are flat") {
		t.Errorf("the warnings are %s, want one of flat traces", warnings)
	}
}

// The lesion of a neuron without an edge to another changes only its own trace.
func TestALesionOfARecordingIsScoredOnTheOtherNeurons(t *testing.T) {
	imaging(t, 10)
	OK(t, os.WriteFile("wiring.csv", regexp.MustCompile(`(?m)^M01,.*\n`).ReplaceAll(Must(os.ReadFile("wiring.csv")), nil), 0o644))
	result(t, onTraces+"--epochs 5 --data traces.csv --synapses chemical --out fit")
	lesions := result(t, "lesion fit --random 0 --only S01,M01")["lesions"].([]any)
	for _, l := range lesions {
		name, rise := l.(map[string]any)["name"], l.(map[string]any)["rise"].(float64)
		if (rise == 0) != (name == "M01") {
			t.Errorf("the lesion of %s has a rise of %v, want 0 only for M01", name, rise)
		}
	}
}

func TestANeuronThatIsNoLongerHeldOutGetsItsUnits(t *testing.T) {
	imaging(t, 10)
	rewrite(t, "bright.csv", func(_, column, cell string) string {
		if column == "M01" {
			return fmt.Sprint(5000 + 100*Must(strconv.ParseFloat(cell, 64)))
		}
		return cell
	})
	result(t, onTraces+"--epochs 5 --data bright.csv --hold-out M01 --out part")
	whole := result(t, "train --start part --data bright.csv --epochs 20 --out whole")
	if rmse := whole["test_rmse"].(float64); rmse > 10 {
		t.Errorf("the RMSE is %v, want under 10: the neuron's deviation, and not its mean, over the root of the neurons", rmse)
	}
	if notes := fmt.Sprint(whole["notes"]); !strings.Contains(notes, "that it has held out so far") {
		t.Errorf("the notes are %s, want one on M01", notes)
	}
	if again := result(t, "train --resume --out whole"); again["test_rmse"] != whole["test_rmse"] {
		t.Errorf("resuming gives an RMSE of %v, want %v", again["test_rmse"], whole["test_rmse"])
	}
}

func TestAStimulusThatTrainingNeverGaveIsRefused(t *testing.T) {
	imaging(t, 10)
	header := strings.Split(string(Must(os.ReadFile("traces.csv"))), ",")
	unused := header[slices.IndexFunc(header, func(name string) bool { return strings.HasPrefix(name, "stim_") })]
	for run, none := range map[string]string{"zeros": "0", "blank": ""} {
		rewrite(t, run+".csv", func(_, column, cell string) string {
			if column == unused {
				return none
			}
			return cell
		})
		result(t, onTraces+"--epochs 1 --data "+run+".csv --out "+run)
		result(t, "predict "+run+" "+run+".csv")
		refused(t, "predict "+run+" traces.csv", 1, "never varied")
		result(t, "predict "+run+" traces.csv --accept-unseen")
	}
	rewrite(t, "tonic.csv", func(_, column, cell string) string {
		if column == unused {
			return "5"
		}
		return cell
	})
	refused(t, "predict zeros tonic.csv", 1, "never varied")
	result(t, "train --start zeros --data traces.csv --epochs 1 --out later")
	result(t, "predict later traces.csv")
}
