package datasets_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func inTime(o datasets.SeriesOptions) datasets.TableOptions {
	return datasets.TableOptions{SeriesOptions: o, Validation: -1}
}

func allOf(d datasets.Data) (sequences []string) {
	for _, set := range []*datasets.Set{d.Train, d.Validation, d.Test} {
		if set == nil {
			continue
		}
		for i := range set.Len() {
			sequences = append(sequences, fmt.Sprint(set.Sample(i), set.Classes()[set.Label(i)]))
		}
	}
	return slices.Sorted(slices.Values(sequences))
}

func TestEachLayoutOfSequencesGivesTheSameOnes(t *testing.T) {
	const n, longest = 12, 5
	ts, long := "# a comment\r\n@problemName x\r\n@classLabel true 0 1\r\n@data\r\n", make([]string, longest)
	var want []string
	timeFirst, channelsFirst, labels := make([]float32, n*longest*2), make([]float32, n*longest*2), make([]int64, n)
	for i := range n {
		var a, b []string
		var sample []float32
		for step := range longest {
			x, y := float32(10*i+step), float32(-step)
			if step < 3+i%3 {
				a, b, sample = append(a, fmt.Sprint(x)), append(b, fmt.Sprint(y)), append(sample, x, y)
				long[step] += fmt.Sprintf("s%d,%d,%v,%v,%d\n", i, step, x, y, i%2)
			} else {
				x, y = float32(math.NaN()), float32(math.NaN())
			}
			timeFirst[(i*longest+step)*2], timeFirst[(i*longest+step)*2+1] = x, y
			channelsFirst[i*2*longest+step], channelsFirst[(i*2+1)*longest+step] = x, y
		}
		ts += fmt.Sprintf("%s:%s:%d\r\n", strings.Join(a, ","), strings.Join(b, ","), i%2)
		want, labels[i] = append(want, fmt.Sprint(sample, fmt.Sprint(i%2))), int64(i%2)
	}
	slices.Sort(want)
	arrays := func(shape string, x []float32) string {
		return string(npz(map[string][]byte{"x": npy("<f4", shape, false, x), "y": npy("<i8", "12,", false, labels)}))
	}
	for name, data := range map[string]datasets.Data{
		".ts":            Must(readSeries(t, "a.ts", ts, inTime(datasets.SeriesOptions{}))),
		"interleaved":    Must(readSeries(t, "a.csv", "Trial,time,x,b,label\n"+strings.Join(long, ""), inTime(datasets.SeriesOptions{ID: "trial"}))),
		"time first":     Must(readSeries(t, "a.npz", arrays("12, 5, 2", timeFirst), inTime(datasets.SeriesOptions{Sequences: true}))),
		"channels first": Must(readSeries(t, "a.npz", arrays("12, 2, 5", channelsFirst), inTime(datasets.SeriesOptions{Sequences: true, Steps: 5}))),
	} {
		if features, _ := data.Scalings(); !slices.Equal(allOf(data), want) || data.Train.EveryStep() || len(features.Mean) != 2 {
			t.Errorf("%s: got %v with the scaling %v, want %v and a scaling for each channel", name, allOf(data), features, want)
		}
	}
	Fails(
		t,
		Err(readSeries(t, "a.npz", arrays("12, 2, 5", channelsFirst), inTime(datasets.SeriesOptions{Sequences: true}))),
		"--steps 2 or --steps 5",
	)
	Fails(t, Err(readSeries(t, "a.ts", ts+"1,2:3:0\n", inTime(datasets.SeriesOptions{}))), "line 17", "channel 2 has 1 values")
	Fails(t, Err(readSeries(t, "a.ts", ts+"1,x,2:3,4,5:0\n", inTime(datasets.SeriesOptions{}))), "line 17", "step 2")
	Fails(t, Err(readSeries(t, "a.ts", ts+"1,2:3,4:?\n", inTime(datasets.SeriesOptions{}))), "line 17", "the class is missing")
	gappy := Must(readSeries(t, "a.ts", ts+"1,?,2:3,4,5:0\n", inTime(datasets.SeriesOptions{})))
	if filled := fmt.Sprintf("[1 0 3 %v 1 4 2 0 5]0", gappy.Schema.Features[0].Fill); !slices.Contains(allOf(gappy), filled) {
		t.Errorf("got %v, want %s among them, with a channel that marks the gap", allOf(gappy), filled)
	}

	each := string(
		npz(map[string][]byte{"x": npy("<f4", "12, 5, 2", false, timeFirst), "y": npy("<i8", "12, 5", false, slices.Repeat([]int64{0, 1, 2}, 20))}),
	)
	if d := Must(readSeries(t, "a.npz", each, inTime(datasets.SeriesOptions{Sequences: true}))); !d.Train.EveryStep() || len(d.Train.Classes()) != 3 {
		t.Errorf("labels for each step gave the classes %v", d.Train.Classes())
	}
}

func TestALongSeriesIsSplitInTimeAndEachStepScoredOnce(t *testing.T) {
	table := "date,x,label\n"
	for i := range 203 {
		table += fmt.Sprintf("2020-01-01 %02d:%02d:00,%v,%d\n", i/60, i%60, float64(i)+0.5, i/7%2)
	}
	o := datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{Window: 10}}
	d := Must(readSeries(t, "a.csv", table, o))
	var steps []float32
	for _, set := range []*datasets.Set{d.Train.Scored(), d.Validation.Scored(), d.Test.Scored()} {
		steps = append(steps, lists.Flat(lists.Indices(set.Len()), set.Sample)...)
	}
	Near(t, "the steps of training, validation and test", steps, lists.Map(lists.Indices(203), func(i int) float64 { return float64(i) + 0.5 }), 0)
	if e := d.Test.Extent(0); e.Steps != 20 || e.Unscored != 10 {
		t.Errorf("a window is %+v, want 10 steps after a run-in of 10", e)
	}
	again := Must(datasets.ReadTest(t.Context(), d.Schema, Write(t, "b.csv", table), datasets.ReadOptions{}))
	if places := again.Places(); !again.HeldOut || len(places) != d.Test.Scored().Len() || places[len(places)-1].Line != 204 {
		t.Errorf("the file gives %v to test on again, want the %d held-out steps", places, d.Test.Scored().Len())
	}
	Fails(t, Err(readSeries(t, "a.csv", table+"2019-01-01 00:00:00,1.5,0\n", o)), "line 205", "the time goes back")
}

func TestTheTasksAskWhatTheySay(t *testing.T) {
	open := func(name string) *datasets.Set { return Must(datasets.Finder{}.Open(t.Context(), name)).Test }
	match := open("delayed-match")
	for i := range match.Len() {
		x := match.Sample(i)
		if same := (x[0] > x[1]) == (x[len(x)-6] > x[len(x)-5]); same != (match.Classes()[match.Label(i)] == "same") {
			t.Fatalf("trial %v has the label %d", x, match.Label(i))
		}
	}
	memory, narma := open("memory-capacity").Scored(), open("narma-10").Scored()
	Near(t, "the input of 7 steps ago", memory.Targets(50)[6:7], memory.Sample(43), 0)
	u, y := func(i int) float32 { return narma.Sample(i)[0] }, func(i int) float32 { return narma.Targets(i)[0] }
	past := float32(lists.Sum(count(40, 10), func(i int) float64 { return float64(y(i)) }))
	Near(t, "NARMA", []float32{0.3*y(49) + 0.05*y(49)*past + 1.5*u(41)*u(50) + 0.1}, narma.Targets(50), 1e-6)
}

func count(first, n int) []int { return lists.Indices(first + n)[first:] }

func readSeries(t *testing.T, name, content string, o datasets.TableOptions) (datasets.Data, error) {
	if strings.Contains(content, ",x,") && name == "a.csv" || strings.HasPrefix(content, "x,") {
		o.Columns = column.Kinds{"x": column.Number} // which rises, so that a test can tell the steps apart
	}
	return datasets.ReadTable(t.Context(), Write(t, name, content), o)
}

func TestWindowsOfASubjectWithOneLabelStayTogether(t *testing.T) {
	table := "animal,frame,time,x,label\n"
	for i := range 8 * 40 {
		table += fmt.Sprintf("%d,%d,%v,%v,%d\n", i/40, i%40, float64(i%40)/8, float64(i)+0.5, i/40%2)
	}
	d := Must(readSeries(t, "a.csv", table, datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{ID: "animal", Window: 10}}))
	parts := map[int]*datasets.Set{}
	for _, set := range []*datasets.Set{d.Train, d.Validation, d.Test} {
		for i := range set.Len() {
			animal := int(set.Sample(i)[0]) / 40
			if parts[animal] != nil && parts[animal] != set || set.Features() != 1 {
				t.Fatalf("animal %d is in two parts, or a clock is among the %d channels", animal, set.Features())
			}
			parts[animal] = set
		}
	}
	if d.Test.Label(0) == d.Test.Label(d.Test.Len()-1) {
		t.Error("the test has one class, want both")
	}
}

// scoredSteps returns the first channel of each step that a set scores.
func scoredSteps(set *datasets.Set) []float32 {
	scored := set.Scored()
	return lists.Map(lists.Indices(scored.Len()), func(i int) float32 { return scored.Sample(i)[0] })
}

func TestWindowsAreRecognizedWhereverTheyStart(t *testing.T) {
	table := func(first, n int) string {
		return linesOf("x,label", n, func(i int) string { return fmt.Sprintf("%d.5,%d", first+i, (first+i)/7%2) })
	}
	o := datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{Window: 10}}
	d := Must(readSeries(t, "a.csv", table(100, 300), o))
	o.Like = saved(t, d.Schema)
	firstTested := scoredSteps(d.Test)[0]
	for _, first := range []int{55, 100, 103, 109, 257} {
		later := table(first, 500-first)
		test := Must(datasets.ReadTest(t.Context(), o.Like, Write(t, "b.csv", later), datasets.ReadOptions{}))
		for name, set := range map[string]*datasets.Set{"eval": test.Set, "training on": Must(readSeries(t, "b.csv", later, o)).Test} {
			steps := scoredSteps(set)
			if i := slices.IndexFunc(steps, func(x float32) bool { return 100 < x && x < firstTested }); i >= 0 {
				t.Errorf("from row %d, %s tests on step %v, which the model has learned from", first, name, steps[i])
			}
			if name == "eval" && !slices.Contains(steps, firstTested+10) || !slices.Contains(steps, 499.5) {
				t.Errorf("from row %d, %s tests on %v, want the last new step, and in eval the earlier test steps", first, name, steps)
			}
		}
	}
}

func TestASeriesThatHasGrownKeepsItsRole(t *testing.T) {
	table := func(steps int) string {
		return linesOf("patient,x,label", 40*steps, func(i int) string { return fmt.Sprintf("%d,%d.5,%d", i/steps, i/steps*100+i%steps, i/steps%2) })
	}
	patients := func(set *datasets.Set) []float32 {
		return lists.Map(lists.Indices(set.Len()), func(i int) float32 { return set.Sample(i)[0] })
	}
	d := Must(readSeries(t, "a.csv", table(6), datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{ID: "patient"}}))
	test := Must(datasets.ReadTest(t.Context(), saved(t, d.Schema), Write(t, "b.csv", table(9)), datasets.ReadOptions{}))
	Near(t, "the patients to test on", patients(test.Set), patients(d.Test), 0)
}

// With a time column, even bits are known again, and others are not taken for them. The target is each row's number.
func TestStepsAreKnownByTheirTimes(t *testing.T) {
	table := func(first, end int, randomSeed uint64) string {
		const series, longest = 30, 100
		bits := Normal(Rand(randomSeed), series*longest)
		return linesOf("id,time,x,y", series*(end-first), func(i int) string {
			row := i/(end-first)*longest + first + i%(end-first)
			return fmt.Sprintf("s%d,%d,%v,%d.5", row/longest, row%longest, bits[row] > 0.5, row)
		})
	}
	rows := func(set *datasets.Set) []float32 {
		return lists.Flat(lists.Indices(set.Scored().Len()), set.Scored().Targets)
	}
	for _, window := range []int{0, 3} {
		d := Must(readSeries(t, "a.csv", table(0, 20, 1), datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{ID: "id", Window: window}}))
		unseen := func(content string) []float32 {
			return rows(Must(datasets.ReadTest(t.Context(), saved(t, d.Schema), Write(t, "b.csv", content), datasets.ReadOptions{})).Set)
		}
		Near(t, "the same file", unseen(table(0, 20, 1)), rows(d.Test), 0)
		learned := slices.Concat(rows(d.Train), rows(d.Validation))
		for _, later := range [][2]int{{0, 21}, {1, 21}, {7, 15}, {19, 40}} {
			tested := unseen(table(later[0], later[1], 1))
			if i := slices.IndexFunc(tested, func(row float32) bool { return slices.Contains(learned, row) }); i >= 0 {
				t.Errorf("window %d, steps %v: row %v is tested, and the model has learned from it", window, later, tested[i])
			}
		}
		for name, content := range map[string]string{"later steps": table(20, 40, 1), "other series of those ids": table(0, 20, 2)} {
			if got := len(unseen(content)); got != 600 {
				t.Errorf("window %d, %s: %d rows are tested, want all 600", window, name, got)
			}
		}
	}
}

func TestNewStepsWithoutTimesAreNotTakenForKnownOnesByChance(t *testing.T) {
	rng := Rand(1)
	for name, value := range map[string]func() int{"bits": func() int { return rng.IntN(2) }, "digits": func() int { return rng.IntN(10) }} {
		table := func() string {
			return linesOf("x,label", 3000, func(i int) string { return fmt.Sprintf("%d,%d", value(), i/7%2) })
		}
		first := table()
		d := Must(readSeries(t, "a.csv", first, datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{Window: 20}}))
		tested := func(content string) int {
			return Must(datasets.ReadTest(t.Context(), d.Schema, Write(t, "b.csv", content), datasets.ReadOptions{})).Len()
		}
		shifted := strings.Join(slices.Delete(strings.SplitAfter(first, "\n"), 1, 8), "")
		if fresh, old := tested(table()), tested(shifted); fresh != 150 || old < d.Test.Len()-1 || old > d.Test.Len() {
			t.Errorf("%s: %d new windows and %d shifted ones are tested, want 150 and about %d", name, fresh, old, d.Test.Len())
		}
	}
	periodic := linesOf("x,label", 300, func(i int) string { return fmt.Sprintf("%d,%d", i%5, i/7%2) })
	d := Must(readSeries(t, "a.csv", periodic, datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{Window: 20}}))
	if !strings.Contains(fmt.Sprint(d.Notes), "do not tell the steps apart") {
		t.Errorf("the notes are %q, want one that says that the steps cannot be recognized", d.Notes)
	}
}

func TestADrySpellIsNoCopyOfAnother(t *testing.T) {
	table := func(first int) string {
		return linesOf("time,rain,label", 600, func(i int) string { return fmt.Sprintf("%d,%d,%d", first+i, min(i/30%4, 1)*(first+i), i/7%2) })
	}
	d := Must(readSeries(t, "a.csv", table(1000), datasets.TableOptions{SeriesOptions: datasets.SeriesOptions{Window: 10}}))
	later := Must(datasets.ReadTest(t.Context(), d.Schema, Write(t, "b.csv", table(2000)), datasets.ReadOptions{}))
	if d.Test.Len() != 12 || d.Test.Scored().Sample(0)[0] != 0 || later.Len() != 60 {
		t.Errorf("%d windows are held out, and %d later ones tested: want the last 12 with their dry ones, and all 60", d.Test.Len(), later.Len())
	}
}
