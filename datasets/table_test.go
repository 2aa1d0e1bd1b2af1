package datasets_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// rowsOf returns 30 rows, each from a format with the row's number, size, color and class.
func rowsOf(format string) string {
	var text strings.Builder
	for i := range 30 {
		fmt.Fprintf(&text, format+"\n", i+1, float64(i)+0.5, []string{"red", "blue"}[i%2], []string{"café", "tea", "tea"}[i%3])
	}
	return text.String()
}

var clean = "size,color,kind\n" + rowsOf("%[2]v,%[3]s,%[4]s")

func readTable(t *testing.T, name, content string, o datasets.TableOptions) (datasets.Data, error) {
	if o.Targets == nil {
		o.Targets = []string{"kind"}
	}
	return datasets.ReadTable(t.Context(), Write(t, name, content), o)
}

func readRows[T string | []byte](t *testing.T, s *samples.Schema, name string, content T) (samples [][]float32, lines []int, err error) {
	rows, err := datasets.ReadRows(t.Context(), s, Write(t, name, content), datasets.ReadOptions{})
	for i := range rows.Lines {
		samples = append(samples, rows.Sample(i))
	}
	return samples, rows.Lines, err
}

func TestATableBecomesSamples(t *testing.T) {
	data := Must(readTable(t, "a.csv", clean, datasets.TableOptions{}))
	n := []int{data.Train.Len(), data.Validation.Len(), data.Test.Len()}
	if !slices.Equal(n, []int{22, 2, 6}) || !slices.Equal(data.Train.Classes(), []string{"café", "tea"}) {
		t.Fatalf("the parts have %v rows of the classes %q", n, data.Train.Classes())
	}
	var mean float32
	cafes := 0
	for i := range 22 {
		sample := data.Train.Sample(i)
		row := int(sample[0])
		mean += sample[0] / 22
		if !slices.Equal(sample[1:], []float32{float32(row % 2), float32(1 - row%2)}) || data.Train.Label(i) != min(row%3, 1) {
			t.Errorf("row %d is %v with label %d", row, sample, data.Train.Label(i))
		}
	}
	for i := range 6 {
		cafes += 1 - data.Test.Label(i)
	}
	features, _ := data.Scalings()
	Near(t, "means of the training rows", features.Mean, []float32{mean, 0, 0}, 1e-6)
	if cafes != 2 {
		t.Errorf("the test rows have %d of the first class, want 2", cafes)
	}
	if other := Must(readTable(t, "a.csv", clean, datasets.TableOptions{Seed: 9})); other.Test.Fingerprint() != data.Test.Fingerprint() {
		t.Error("the test rows depend on the seed")
	}
	Near(t, "record", Must(data.Schema.Encode(map[string]string{"SIZE ": " 7", "color": "Red", "other": "x"})), []float32{7, 0, 1}, 0)
	Fails(t, Err(data.Schema.Encode(map[string]string{"size": "1,5", "color": "red"})), "size", "decimal mark")
	Fails(t, Err(data.Schema.Encode(map[string]string{"size": "1"})), "color")
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want := Must(readTable(t, "a.csv", clean, datasets.TableOptions{}))
	for name, content := range map[string]string{
		"windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"excel":   Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))),
		"german":  strings.NewReplacer(",", ";", ".", ",").Replace(clean),
		"quoted":  `" size ", "color","kind"` + "\n" + rowsOf(`"%[2]v", %[3]s ,"%[4]s"`),
		"titled":  "Drinks by kind\n,,\n\n" + strings.ReplaceAll(clean, "tea\n", "tea\n,,\n") + "Total,,\n",
		"accents": strings.Replace(clean, "é", "e\u0301", 3),
		"pandas":  ",size,color,kind\n" + rowsOf("%d,%v,%s,%s"),
		"twice":   "Unnamed: 0,id,size,color,kind\n" + rowsOf("%[1]d,%[1]d,%v,%s,%s"),
		"keyed":   "PassengerId,size,color,kind\n" + rowsOf("7%d,%v,%s,%s"),
		"r":       `"size" "color" "kind"` + "\n" + rowsOf(`"%d" %v "%s" "%s"`),
		"numpy":   "# size color kind\n" + rowsOf("%.18[2]e %s %s"),
	} {
		got, err := readTable(t, name+".csv", content, datasets.TableOptions{})
		OK(t, err)
		got.Schema.Others, got.Schema.Numbers = nil, "" // the ids, and the decimal mark
		if !reflect.DeepEqual(got.Schema, want.Schema) {
			t.Errorf("%s gives %+v", name, got.Schema)
		}
	}
	rows, lines, err := readRows(t, want.Schema, "new.csv", "New rows\nnote;COLOR;Size\n;blue;1,5\n\nx;red;2\n")
	OK(t, err)
	if !slices.Equal(slices.Concat(rows...), []float32{1.5, 1, 0, 2, 0, 1}) || !slices.Equal(lines, []int{3, 5}) {
		t.Errorf("got the rows %v from lines %v", rows, lines)
	}
	bare := Must(readTable(t, "a.data", rowsOf("%[2]v,%[3]s,%[4]s"), datasets.TableOptions{Targets: []string{"last"}}))
	if bare.Schema.Fingerprint != want.Schema.Fingerprint {
		t.Error("a table without a header gives other samples")
	}
	for content, rows := range map[string]int{clean: 6, clean + "1,red,tea\n": 7} {
		test := Must(datasets.ReadTest(t.Context(), want.Schema, Write(t, "b.csv", content), datasets.ReadOptions{}))
		if test.Len() != rows || !test.HeldOut {
			t.Errorf("got %d rows to test on, want the %d that training never saw", test.Len(), rows)
		}
	}
}

func TestTruthValuesAndDatesAreAsInExcel(t *testing.T) {
	data := Must(readTable(t, "a.csv", "on,day,kind\n"+rowsOf("True,2024-01-%02[1]d,%[4]s"), datasets.TableOptions{}))
	for _, record := range []map[string]string{{"on": "FALSE", "day": "2024-08-24 12:00:00"}, {"on": "0", "day": "2024/08/24 12:00"}} {
		Near(t, "sample", Must(data.Schema.Encode(record)), []float32{0, 45528.5}, 0)
	}
}

func TestBadTablesNameTheCause(t *testing.T) {
	for content, want := range map[string]string{
		clean + "1,red":        `line 32, column "kind": the line ends after 2 cells`,
		clean + "inf,red,tea":  `"inf" is not a number`,
		clean + "1,5,red,tea":  "has 4 cells",
		clean + "1e99,red,tea": "±1e30",
		clean + clean:          "line 32",
		"size,color,kind\n":    "no row below",
		"size,size,kind\n" + rowsOf("%[2]v,%[2]v,%[4]s"):                     "no other column",
		"name,kind\n" + rowsOf("n%[1]d,%[4]s"):                               "--column name=ignored",
		"share,kind\n" + rowsOf("%[1]d%%,%[4]s"):                             `has "1%", want a number`,
		"size,kinds\n" + rowsOf("%[2]v,%[4]s"):                               `nearest is "kinds"`,
		"size,kind\n" + rowsOf("%[2]v,x"):                                    "two classes",
		"size,kind\n" + strings.Repeat(rowsOf("%[2]v,%[1]d"), 3):             "--classification or --regression",
		regexp.MustCompile(`(?m)^\d+\.5`).ReplaceAllString(clean, `"1,234"`): "ambiguous",
	} {
		Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{})), "a.csv", want)
	}
	schema := Must(readTable(t, "a.csv", clean, datasets.TableOptions{})).Schema
	for content, want := range map[string]string{"size,color\n1,green": `"green" was not in`, "size,colr\n1,red": `column "color"`, "1,red": "as in training"} {
		_, _, err := readRows(t, schema, "b.csv", content)
		Fails(t, err, want)
	}
}

func npy(descr, shape string, fortran bool, values any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n",
		descr, map[bool]string{true: "True", false: "False"}[fortran], shape)
	order := map[bool]binary.ByteOrder{true: binary.BigEndian, false: binary.LittleEndian}[descr[0] == '>']
	return Must(binary.Append(append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...), order, values))
}

func npz(arrays map[string][]byte) []byte {
	var content bytes.Buffer
	z := zip.NewWriter(&content)
	for name, array := range arrays {
		Must(Must(z.Create(name + ".npy")).Write(array))
	}
	Must(0, z.Close())
	return content.Bytes()
}

func TestNumPyArrays(t *testing.T) {
	y, want := npy("<U2", "2,", false, []int32{'n', 'o', 'é', 0}), []float32{1, -2, 3, 4, 5, 6, 7, 8}
	other := npy("<f4", "2, 4", false, []float32{0, 0, 0, 0, 9, 9, 9, 9})
	for _, x := range [][]byte{
		npy("<f4", "2L, 4L", false, want), npy(">i2", "2, 2, 2", false, []int16{1, -2, 3, 4, 5, 6, 7, 8}),
		npy("<f8", "2, 2, 2", true, []float64{1, 5, 3, 7, -2, 6, 4, 8}),
	} {
		path := Write(t, "a.npz", npz(map[string][]byte{"X_train": x, "y_train": y, "x_test": other, "y_test": y}))
		data := Must(datasets.ReadTable(t.Context(), path, datasets.TableOptions{Validation: -1}))
		Near(t, "samples", slices.Concat(data.Train.Sample(0), data.Train.Sample(1), data.Test.Sample(1)), append(want, 9, 9, 9, 9), 0)
		if !slices.Equal(data.Test.Classes(), []string{"no", "é"}) {
			t.Errorf("the classes are %q", data.Test.Classes())
		}
		rows, _, err := readRows(t, data.Schema, "x.npy", x)
		OK(t, err)
		Near(t, "rows", slices.Concat(rows...), want, 0)
	}
	for cause, content := range map[string][]byte{
		"less than a terabyte":           npy("<f4", "1000000, 1000000", false, want),
		"needs 4000000000 bytes, got 32": npy("<f4", "1000000, 1000", false, want), "astype": npy("|O", "2,", false, want),
	} {
		Fails(t, Err(readTable(t, "a.npy", string(content), datasets.TableOptions{})), cause)
	}
}

func TestACompressionBombIsRefusedUnread(t *testing.T) {
	var part bytes.Buffer
	z := gzip.NewWriter(&part)
	Must(z.Write(bytes.Repeat([]byte("1,a\n"), 1<<20)))
	OK(t, z.Close())
	bomb := strings.Repeat(part.String(), 2500) // 10 GB
	if used := Allocated(func() { Fails(t, Err(readTable(t, "a.csv.gz", bomb, datasets.TableOptions{})), "unpack it first") }); used > 50e6 {
		t.Errorf("refusing it took %d bytes", used)
	}
}

func FuzzTable(f *testing.F) {
	x := npy("<f4", "4, 2", false, make([]float32, 8))
	for kind, content := range [][]byte{[]byte(clean), x, npz(map[string][]byte{"x": x, "y": x})} {
		f.Add(content, uint8(kind), "last")
	}
	f.Add([]byte("t\n\n;a;b\n1;2,5;x\nTotal;3;y\n"), uint8(0), "b")
	f.Fuzz(func(t *testing.T, content []byte, kind uint8, target string) {
		path := Write(t, []string{"a.csv", "a.npy", "a.npz"}[kind%3], content)
		if data, err := datasets.ReadTable(t.Context(), path, datasets.TableOptions{Targets: []string{target}}); err == nil {
			OK(t, data.Schema.Check(data.Train.Features(), data.Train.Outputs()))
			if rows, _, err := readRows(t, data.Schema, filepath.Base(path), content); err == nil && len(rows[0]) != data.Train.Features() {
				t.Errorf("a row has %d values, want %d", len(rows[0]), data.Train.Features())
			}
		}
	})
}

func FuzzImages(f *testing.F) {
	f.Add([]byte("\x00\x00\x08\x03\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x02abcd"), true)
	f.Add([]byte("\x89PNG\r\n\x1a\n"), false)
	f.Fuzz(func(t *testing.T, content []byte, idx bool) {
		pictures, err := datasets.FormatOf("mnist", []int{2, 2}).ReadAll(Write(t, map[bool]string{true: "a.idx", false: "a.png"}[idx], content))
		if err == nil && len(pictures[0].Features) != 4 {
			t.Errorf("a picture has %d values, want 4", len(pictures[0].Features))
		}
	})
}
