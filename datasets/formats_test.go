package datasets_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/table"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// counts returns a row of the sparse table that testdata/make.py writes.
func counts(i int) []float32 {
	row := make([]float32, 120)
	for j := range row {
		if place := (j - 7*i + 400) % 40; place == 0 || place == 39 {
			row[j] = float32(i+j)/4 + 1
		}
	}
	return row
}

// countsAs writes those rows: each with a format for its pairs and its label, and one for a pair.
func countsAs(rowFormat, pairFormat string, firstIndex int) (text string) {
	for i := range 24 {
		pairs := ""
		for j, v := range counts(i) {
			if v != 0 {
				pairs += fmt.Sprintf(pairFormat, j+firstIndex, v)
			}
		}
		text += fmt.Sprintf(rowFormat, pairs, i%3)
	}
	return text
}

func hasNote(t *testing.T, notes []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(notes, "\n"), part) {
			t.Errorf("the notes are %q, want %q in them", notes, part)
		}
	}
}

func TestEachFormatGivesTheSameSparseSet(t *testing.T) {
	var want []string
	header := "% made up\n@RELATION counts\n"
	for j := range 120 {
		header += fmt.Sprintf("@attribute 'w %d' numeric\n", j)
	}
	for i := range 24 {
		want = append(want, fmt.Sprint(counts(i), fmt.Sprint(i%3)))
	}
	slices.Sort(want)
	labels := Write(t, "y.txt", strings.Repeat("0\n1\n2\n", 8))
	for path, target := range map[string]string{
		"testdata/csr.npz": "y.npy", "testdata/csc.npz": "y.csv", "testdata/coo.npz": labels, "testdata/dense.npz": "",
		"testdata/dense.mat": "", "testdata/sparse.mat": "gnd", "testdata/zero-based.svm": "", "testdata/one-based": "",
		Write(t, "a.txt", "\ufeff"+countsAs("+%[2]d%[1]s # a row\r\n\r\n", "\t%d:%v", 1)):                    "",
		Write(t, "a.arff", header+"@attribute kind {0,1,2}\n@data\n"+countsAs("{%s120 %d}\n", "%d %v, ", 0)): "",
	} {
		t.Run(path, func(t *testing.T) {
			data := Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{Targets: table.SplitNames(target)}))
			if got := allOf(data); !slices.Equal(got, want) || !data.Train.IsSparse() || !datasets.IsTable(path) {
				t.Errorf("got %v, want %v in a sparse set", got, want)
			}
			rows := Must(datasets.ReadRows(t.Context(), data.Schema, path, datasets.ReadOptions{}))
			Near(t, "a row to predict for", rows.Sample(5), counts(5), 0)
			if test := Must(datasets.ReadTest(t.Context(), data.Schema, path, datasets.ReadOptions{Target: target})); test.Len() != data.Test.Len() {
				t.Errorf("%d rows are left to test on, want %d", test.Len(), data.Test.Len())
			}
		})
	}
}

func TestASparseSetFillsTilesAndListsItsNonzeros(t *testing.T) {
	x := datasets.Sparse{Features: 4, Starts: []int{0, 2, 2, 4}, Indices: []int32{0, 3, 1, 2}, Values: []float32{5, 6, 0, 7}}
	set := Must(Must(datasets.FromSparse(x, []int{0, 1, 0}, 2)).Subset([]int{2, 0}))
	tile := []kernel.Lanes{{9, 9}, {9, 9}, {9, 9}, {9, 9}}
	set.FillTile(tile, nil, []int{1, 0})
	if want := []kernel.Lanes{{5}, {}, {0, 7}, {6}}; !slices.Equal(tile, want) {
		t.Errorf("the tile is %v, want %v", tile, want)
	}
	if features, values := set.AppendNonzeros([]int32{8}, []float32{9}, 0); fmt.Sprint(features, values) != "[8 2] [9 7]" {
		t.Errorf("got %v and %v, want feature 2 with 7 appended", features, values)
	}
	x.Indices[1] = 4
	Fails(t, Err(datasets.FromSparse(x, []int{0, 1, 0}, 2)), "row 0", "index 4")
}

func TestSVMLightFilesOfOtherWidths(t *testing.T) {
	read := func(path string) *samples.Schema {
		return Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{})).Schema
	}
	fromZero, fromOne, fromArray := read("testdata/zero-based.svm"), read("testdata/one-based"), read("testdata/dense.npz")
	for schema, want := range map[*samples.Schema][]float32{fromZero: {0, 0, 7}, fromOne: {0, 7, 0}} {
		rows := Must(datasets.ReadRows(t.Context(), schema, Write(t, "b.svm", "2:7 500:1\n1\n"), datasets.ReadOptions{}))
		Near(t, "rows", slices.Concat(rows.Sample(0), rows.Sample(1)), append(want, make([]float32, 237)...), 0)
		hasNote(t, rows.Notes, "up to 500")
	}
	rows, _, err := readRows(t, fromArray, "b.svm", "# Column indices are zero-based\n1 1:7\n")
	OK(t, err)
	Near(t, "a row that says how it counts", rows[0][:2], []float32{0, 7}, 0)
	for content, want := range map[string]string{
		"1 0:1\n": "count from 1", "1 2:1 2:3\n": "index 2 comes twice", "1 2:1\n1 2:x\n": `line 2: found "2:x"`,
		"1,2 2:1\n": "several labels", "1 2:inf\n": `column "2"`, "1 2:nan\n": "--accept-unseen",
	} {
		_, _, err := readRows(t, fromOne, "b.svm", content)
		Fails(t, err, "b.svm", want)
	}
	_, _, err = readRows(t, fromArray, "b.svm", "1 1:7\n")
	Fails(t, err, "from 0 or from 1")
}

func TestTargetsInASecondFileMustFit(t *testing.T) {
	o := datasets.TableOptions{Targets: []string{"y.npy"}, TestFile: "testdata/coo.npz"}
	Fails(t, Err(datasets.ReadTable(t.Context(), "testdata/csr.npz", o)), "coo.npz", "--test-target")
	o.TestTarget = "y.csv"
	Fails(t, Err(datasets.ReadTable(t.Context(), "testdata/csr.npz", o)), "learned from the test rows")
	Fails(t, Err(datasets.ReadTable(t.Context(), "testdata/csr.npz", datasets.TableOptions{})), "--target with their file")
	for _, labels := range []string{strings.Repeat("a\nb\n", 13), "label\n" + strings.Repeat("1\n2\n", 11) + "1\n", strings.Repeat("a\nb\n", 12) + "a\n"} {
		o = datasets.TableOptions{Targets: []string{Write(t, "y.txt", labels)}}
		Fails(t, Err(datasets.ReadTable(t.Context(), "testdata/csr.npz", o)), "y.txt", "each of the 24 rows")
	}
}

func TestColumnarFilesAreAsTheirCSV(t *testing.T) {
	read := func(name string, ignore ...string) (datasets.Data, error) {
		return datasets.ReadTable(t.Context(), "testdata/"+name, datasets.TableOptions{Targets: []string{"kind"}, Ignore: ignore})
	}
	want := Must(read("typed.csv"))
	row := Must(datasets.ReadRows(t.Context(), want.Schema, "testdata/typed.csv", datasets.ReadOptions{})).Sample(0)
	Near(t, "the first row", row, []float32{0, 0, 4e9, 0, 1, 0, 1, 45528.25, 45528, 1.0 / 48, -1}, 1e-7)
	for _, data := range []datasets.Data{Must(read("typed.parquet")), Must(read("typed.feather")), Must(read("spark.parquet", "tags"))} {
		if !slices.Equal(allOf(data), allOf(want)) || len(allOf(data)) != 11 {
			t.Errorf("%s gives %v, want the 11 rows %v", data.Name, allOf(data), allOf(want))
		}
	}
	Fails(t, Err(read("spark.parquet")), `"tags" holds lists`)
}

const weather = `% A comment
@relation 'made up'
@ATTRIBUTE "the sky"{sunny, 'over, cast', 'it\'s 50% wet'}
@attribute level {1,2,3} % in no order
@attribute wind {0,1}
@attribute heat REAL
@attribute play {yes,no}

@data
sunny,1,0,1.5,yes
'over, cast', 2, 1, ?, no
'it\'s 50% wet',3,1,4,no % a remark
{1 2, 3 7}
?,1,0,2,no
sunny,1,0,3,?
`

func TestARFF(t *testing.T) {
	data := Must(datasets.ReadTable(t.Context(), Write(t, "a.arff", weather), datasets.TableOptions{Validation: -1}))
	inputs := slices.Concat(data.Schema.Features[0].Inputs(), data.Schema.Features[1].Inputs(), data.Schema.Features[2].Inputs())
	want := "the sky=it's 50% wet|the sky=over, cast|the sky=sunny|the sky is missing|level=1|level=2|level=3|wind"
	if got := strings.Join(inputs, "|"); got != want {
		t.Errorf("the inputs are %s, want %s", got, want)
	}
	hasNote(t, data.Notes, `"play" for the target`, "line 15")
	rows, lines, err := readRows(t, data.Schema, "a.arff", weather)
	OK(t, err)
	fill := float32(data.Schema.Features[3].Fill)
	Near(t, "a dense row", rows[1], []float32{0, 1, 0, 0, 0, 1, 0, 1, fill, 1}, 0)
	Near(t, "a sparse row", rows[3], []float32{0, 0, 1, 0, 0, 1, 0, 0, 7, 0}, 0)
	if lines[3] != 13 {
		t.Errorf("the sparse row is on line %d, want 13", lines[3])
	}
	for row, want := range map[string]string{
		"foggy,1,0,1,no": `"foggy"`, "sunny,1,0,1": "4 values", "sunny,1,0,1,no,{2}": "weight", "{9 1}": "from 0 to 4", "sunny,1,0,x,no": `"heat"`,
	} {
		Fails(t, Err(datasets.ReadTable(t.Context(), Write(t, "a.arff", weather+row), datasets.TableOptions{})), "line 16", want)
	}
}

// Allocation stands in for time, which a test cannot measure.
func TestCostFollowsTheNonzeros(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "%d %d:1 %d:2.5 100000:1\n", i%2, 1+i%4900, 5000+i%4900*19)
	}
	var data datasets.Data
	used := Allocated(func() {
		data = Must(datasets.ReadTable(t.Context(), Write(t, "a.svm", text.String()), datasets.TableOptions{}))
		data.Scalings()
	})
	content := Must(json.Marshal(data.Schema))
	if used > 200e6 || len(content) > 1000 {
		t.Errorf("reading 2 GB of zeros allocates %d bytes, and the schema takes %d", used, len(content))
	}
	var again samples.Schema
	OK(t, json.Unmarshal(content, &again))
	if !samples.SameInputs(again.Features, data.Schema.Features) || len(again.Features) != 100_000 || !again.Sparse {
		t.Errorf("the schema comes back with %d columns from %s", len(again.Features), content)
	}
	Fails(t, json.Unmarshal([]byte(`{"features":[{"name":"1","count":9999999999}]}`), &again), "9999999999")
}

func FuzzFormats(f *testing.F) {
	names := []string{"csr.npz", "coo.npz", "sparse.mat", "zero-based.svm", "typed.parquet", "a.arff"}
	for kind, name := range names[:len(names)-1] {
		f.Add(Must(os.ReadFile("testdata/"+name)), uint8(kind))
	}
	f.Add([]byte(weather), uint8(len(names)-1))
	f.Fuzz(func(t *testing.T, content []byte, kind uint8) {
		path := Write(t, names[int(kind)%len(names)], content)
		if data, err := datasets.ReadTable(t.Context(), path, datasets.TableOptions{Targets: []string{"last"}}); err == nil {
			OK(t, data.Schema.Check(len(data.Train.Sample(0)), data.Train.Outputs()))
		}
	})
}

func TestHalvesAndDurationsAreNumbers(t *testing.T) {
	for _, path := range []string{"testdata/rare.parquet", "testdata/rare.feather"} {
		data := Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{Targets: []string{"kind"}}))
		Near(t, path, Must(datasets.ReadRows(t.Context(), data.Schema, path, datasets.ReadOptions{})).Sample(3), []float32{0.75, 270.0 / 86400}, 0)
	}
}

func TestARFFMeansWhatItDeclares(t *testing.T) {
	file := func(pattern, row string) string {
		header := "@attribute day date " + pattern + "\n@attribute land {NA,EU}\n@attribute zip string\n@attribute kind {yes,NA}\n@data\n"
		return header + linesOf("", 12, func(i int) string { return fmt.Sprintf(row, 1+i) + []string{",NA,10,NA", ",EU,20,yes"}[i%2] })
	}
	for pattern, row := range map[string]string{
		"": "2024-08-%02dT06:00:00", `"yyyy-dd-MM HH:mm"`: "'2024-%02d-08 06:00'", `"d/M/yy h a"`: "'%d/8/24 6 AM'",
		`"yyyyMMdd'T'HHZ"`: "202408%02dT08+0200",
	} {
		data := Must(readTable(t, "a.arff", file(pattern, row), datasets.TableOptions{}))
		rows, _, err := readRows(t, data.Schema, "a.arff", file(pattern, row))
		OK(t, err)
		Near(t, pattern, rows[2][1:], []float32{0, 1, 1, 0}, 0)
		if day := float64(rows[2][0]) + data.Schema.Features[0].Offset; day != 45507.25 || len(allOf(data)) != 12 {
			t.Errorf("%s: got the day %v and %d rows, want 45507.25 and 12", pattern, day, len(allOf(data)))
		}
	}
	Fails(t, Err(readTable(t, "a.arff", file("yyyy-ww", "2024-%d"), datasets.TableOptions{})), "line 1", "has w")
	Fails(t, Err(readTable(t, "a.arff", file("dd.MM.yyyy", "2024-08-%d"), datasets.TableOptions{})), "line 7", `"01.01.1970"`)
}
