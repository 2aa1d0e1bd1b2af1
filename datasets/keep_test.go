package datasets_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// saved returns a schema as it comes back from a model file.
func saved(t *testing.T, s *samples.Schema) *samples.Schema {
	again := &samples.Schema{}
	OK(t, json.Unmarshal(Must(json.Marshal(s)), again))
	again.History = s.History
	return again
}

// withColumns returns some columns of a CSV text.
func withColumns(text string, columns ...int) (kept string) {
	for line := range strings.Lines(text) {
		kept += strings.Join(lists.Pick(strings.Split(strings.TrimSpace(line), ","), columns), ",") + "\n"
	}
	return kept
}

func TestKeptColumnsInEachKindOfFile(t *testing.T) {
	_, bare, _ := strings.Cut(gappy, "\n")
	for path, c := range map[string]struct {
		target          string
		columns, inputs []int
	}{
		Write(t, "a.csv", gappy):                         {"kind", []int{1, 2}, []int{1, 2, 3, 4, 5}},
		Write(t, "b.csv", withColumns(bare, 3, 0, 1, 2)): {"1", []int{1}, []int{1, 2}},
		"testdata/dense.npz":                             {"y", []int{0, 7, 119}, []int{0, 7, 119}},
		"testdata/one-based":                             {"label", []int{0, 7, 46}, []int{0, 7, 46}},
	} {
		whole := Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{Targets: []string{c.target}, Dialect: dialectOf(path)}))
		kept := whole.Keep(c.columns)
		s, o := saved(t, kept.Schema), datasets.ReadOptions{Dialect: dialectOf(path)}
		OK(t, s.Check(len(c.inputs), whole.Train.Outputs()))
		same := func(what string, got, all *datasets.Set) {
			want := lists.Flat(rowsIn(all), func(row []float32) []float32 { return lists.Pick(row, c.inputs) })
			Near(t, path+", "+what, slices.Concat(rowsIn(got)...), want, 0)
		}
		same("in memory", kept.Test, whole.Test)
		same("to predict", Must(datasets.ReadRows(t.Context(), s, path, o)).Set, Must(datasets.ReadRows(t.Context(), whole.Schema, path, o)).Set)
		same("to score", Must(datasets.ReadTest(t.Context(), s, path, o)).Set, whole.Test)
		on := Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{Like: s, Seed: 7, Dialect: o.Dialect}))
		same("to train on", on.Train, whole.Train)
		same("to score after that", Must(datasets.ReadTest(t.Context(), on.Schema, path, o)).Set, whole.Test)
		if test := Must(datasets.ReadTest(t.Context(), on.Schema.Keep([]int{0}), path, o)); test.Len() != whole.Test.Len() || test.Tainted {
			t.Errorf("%s: after keeping fewer still, %d rows are left to test on, want %d", path, test.Len(), whole.Test.Len())
		}
	}
}

func dialectOf(path string) datasets.Dialect {
	return datasets.Dialect{NoHeader: strings.HasSuffix(path, "b.csv")}
}

func TestAFileWithOnlyTheKeptColumns(t *testing.T) {
	whole := Must(readTable(t, "a.csv", gappy, datasets.TableOptions{}))
	s, narrow := whole.Schema.Keep([]int{0, 2}), withColumns(gappy, 3, 2, 0)
	Near(t, "record", Must(s.Encode(map[string]string{"key": "3", "color": "red"})), []float32{3, 0, 1, 0}, 0)
	test := Must(datasets.ReadTest(t.Context(), s, Write(t, "b.csv", narrow), datasets.ReadOptions{}))
	if hasNote(t, test.Notes, "cannot tell"); test.Len() != 100 || !test.Tainted || !test.Unsure {
		t.Errorf("got %d rows, want all 100, and no claim that they are a test", test.Len())
	}
	Fails(t, Err(readTable(t, "b.csv", narrow, datasets.TableOptions{Like: s})), "cannot tell", "--test")
	on := Must(readTable(t, "b.csv", narrow, datasets.TableOptions{Like: s, TestFile: Write(t, "c.csv", "key,color,kind\n0.5,red,a\n-1,red,b\n")}))
	if on.Train.Len() != 100 || on.Test.Len() != 1 {
		t.Errorf("got %d rows to train and %d to test on, want 100 and the new one", on.Train.Len(), on.Test.Len())
	}
	if later := Must(datasets.ReadTest(t.Context(), saved(t, on.Schema), Write(t, "a.csv", gappy), datasets.ReadOptions{})); !later.Tainted {
		t.Error("rows that were learned without their dropped columns pass for a test")
	}

	bare := linesOf("", 30, func(i int) string { return fmt.Sprintf("%d.5,%d,%d.25,%d.75,7.5", i, i%2, i, i) })
	s = Must(readTable(t, "a.csv", bare, datasets.TableOptions{Targets: []string{"2"}})).Schema.Keep([]int{0, 2})
	for _, content := range []string{"1.5,9.5\n", "1.5,0,9.5\n", "1.5,2.5,9.5,7.5\n", "1.5,0,2.5,9.5,7.5\n"} {
		rows, _, err := readRows(t, s, "b.csv", content)
		OK(t, err)
		Near(t, content, rows[0], []float32{1.5, 9.5}, 0)
	}
}

func TestKeptColumnsThatCouldBeOthersAreRefused(t *testing.T) {
	bare := linesOf("", 30, func(i int) string { return fmt.Sprintf("%d.5,%d.25,%d.75,%d", i, i, i, i%2) })
	s := Must(readTable(t, "a.csv", bare, datasets.TableOptions{Targets: []string{"4"}})).Schema.Keep([]int{0, 2})
	_, _, err := readRows(t, s, "b.csv", "1.5,9.5,1\n")
	Fails(t, err, "may be all features, or the kept ones and the target")

	s = Must(datasets.ReadTable(t.Context(), "testdata/one-based", datasets.TableOptions{})).Schema.Keep([]int{0, 7, 46})
	_, _, err = readRows(t, s, "b.svm", "0 1:5 2:6 3:7\n")
	Fails(t, err, "numbered anew", "47:0")
	rows, _, err := readRows(t, s, "b.svm", "0 1:5 2:6 47:0\n")
	OK(t, err)
	Near(t, "a row with the training file's indices", rows[0], []float32{5, 0, 0}, 0)
}
