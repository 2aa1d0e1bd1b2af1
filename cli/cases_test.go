package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

// The files in testdata/cases are made up, in the forms that various programs write.
func inCases(t *testing.T) {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata/cases")))
	t.Chdir(dir)
}

func TestWiringsAsProgramsWriteThem(t *testing.T) {
	inCases(t)
	for file, want := range map[string]string{
		"two-weight-keys.graphml": "a,b,2 b,c,0.5 c,a,1", "yed-labels.graphml": "AVAL,AVAR", "mixed-directions.gml": "A,B,1 B,C,2 C,B,2",
		"unsigned.mtx": "1,2,3 2,3,2 3,1,5", "stored-zero.mtx": "1,2,3 3,1,5", "pre-and-prelabel.csv": "12,11,40 13,12,7",
	} {
		result(t, "graph convert "+file+" out.csv --overwrite")
		if got := slices.Sorted(slices.Values(strings.Fields(string(Must(os.ReadFile("out.csv"))))[1:])); strings.Join(got, " ") != want {
			t.Errorf("%s has the edges %v, want %s", file, got, want)
		}
	}
	for file, message := range map[string]string{
		"broken-xml.xlsx": "damaged", "uncached-formulas.xlsx": "cell C2", "rounded-ids.xlsx": "lost digits",
		"weights.gexf": "GEXF", "one-weight-missing.graphml": "the weight is missing",
	} {
		refused(t, "graph stats "+file, 1, message)
	}
	if notes := fmt.Sprint(
		result(t, "graph stats other-weight-name.graphml")["notes"],
	); !strings.Contains(
		notes,
		`"number_of_fibers"; --weight-column`,
	) {
		t.Errorf("the notes are %s, want one on the attribute", notes)
	}
	OK(t, os.WriteFile("networkx.txt", []byte("a b {'weight': 0.02}\nb c {}\n"), 0o644))
	refused(t, "graph stats networkx.txt", 1, "the weight is missing")
}

func TestTablesAsProgramsWriteThem(t *testing.T) {
	inCases(t)
	const brief = "train --epochs 5 --overwrite --out run --data "
	refused(t, brief+"error-cell.xlsx", 1, "cell B9")
	refused(t, brief+"thousands-dots.csv --target price", 1, `"1.524" is ambiguous`)
	OK(t, os.WriteFile("plain.csv", bytes.ReplaceAll(Must(os.ReadFile("thousands-dots.csv")), []byte("."), nil), 0o644))
	want := result(t, brief+"plain.csv --target price")["test_loss"]
	if got := result(t, brief+"thousands-dots.csv --target price --decimal comma")["test_loss"]; got != want {
		t.Errorf("with thousands separators the loss is %v, want %v", got, want)
	}

	result(t, brief+"dates-iso.csv")
	Near(t, "days from 1904", predicted(t, "run dates-1904.xlsx"), predicted(t, "run dates-iso.csv"), 0)

	result(t, brief+"quoted-numbers.csv --target last")
	if got := fmt.Sprint(result(t, "inspect run")["classes"]); got != "[-1 1]" {
		t.Errorf("the classes are %s, want -1 and 1", got)
	}
	result(t, brief+"quoted-no-header.csv --target last")
	if got := len(predicted(t, "run quoted-no-header.csv")); got != 2*60 {
		t.Errorf("there are %d rows, want 60", got/2)
	}

	result(t, brief+"constant-column.csv --target y")
	OK(t, os.WriteFile("new.csv", []byte("x,const,cat\n-1,1,a\n-1,1000,a\n"), 0o644))
	outputs := predicted(t, "run new.csv")
	Near(t, "with another constant", outputs[2:], outputs[:2], 0)
}
