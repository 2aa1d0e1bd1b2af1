package datasets_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestValuesInOtherUnitsAreRefused(t *testing.T) {
	content := linesOf("day,unix,size,kind", 60, func(i int) string {
		return fmt.Sprintf("20%02d-01-02,%d,%d.5,%d", 10+i, 1_700_000_000+7*i, i, i%2)
	})
	s := saved(t, Must(readTable(t, "a.csv", content, datasets.TableOptions{})).Schema)
	for row, want := range map[string]string{
		"1700000000,1700000000,1": "plain number", "20240824,1700000000,1": "plain number", "2024-08-24,2024-08-24,1": "is a date",
		"19959,1700000000,1": "plain number", "23612,1700000000,1": "plain number", "739488,1700000000,1": "plain number", "45528,1700000000,1": "plain number", // R, Stata, MATLAB, Excel
		"2024-08-24,3400000000,1": "deviations", "2024-08-24,0,1": "deviations", "2024-08-24,1700000000,2024-08-24": "is a date",
	} {
		_, _, err := readRows(t, s, "b.csv", "day,unix,size\n"+row+"\n")
		Fails(t, err, "line 2", want)
	}
	book := func(days ...any) string {
		f := excelize.NewFile()
		OK(t, f.SetSheetRow("Sheet1", "A1", &[]any{"day", "unix", "size", "kind"}))
		for i, day := range days {
			OK(t, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+2), &[]any{day, 1700000000, i, i % 2}))
		}
		return Must(f.WriteToBuffer()).String()
	}
	inBook, _, err := readRows(t, s, "b.xlsx", book(time.Date(1954, 8, 23, 17, 51, 7, 0, time.UTC)))
	OK(t, err)
	rows, _, err := readRows(t, s, "b.csv", "day,unix,size\n1954-08-23 17:51:07,1700000000,0\n")
	OK(t, err)
	Near(t, "a date in a workbook", inBook[0], rows[0], 0)
	_, _, err = readRows(t, s, "b.xlsx", book(19959))
	Fails(t, err, "A2", "plain number")
	days := lists.Map(lists.Indices(30), func(i int) any { return time.Date(1990+i, 1, 2, 0, 0, 0, 0, time.UTC) })
	o := datasets.TableOptions{Targets: []string{"kind"}, Ignore: []string{"size"}}
	_, _, err = readRows(t, Must(readTable(t, "a.xlsx", book(days...), o)).Schema, "b.csv", "day,unix\n19959,1700000000\n")
	Fails(t, err, "plain number")
	Fails(t, Err(readTable(t, "a.xlsx", book(append(days, 19959)...), o)), "A32", `has "19959", want a date`)
	fromR := Write(t, "b.csv", "day,unix,size,kind\n19959,1700000000,1,0\n")
	Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{Targets: []string{"kind"}, TestFile: fromR})), "plain number")
	Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{Targets: []string{"day"}})), `"day" holds dates`)
}

func TestRecordsMayHaveNumbersAsTheTrainingFileHadThem(t *testing.T) {
	schemaOf := func(format, decimal string) *samples.Schema {
		content := linesOf("weight;kind", 60, func(i int) string { return fmt.Sprintf(format+";%d", 1+i%4, 100+i, i%2) })
		o := datasets.TableOptions{Dialect: datasets.Dialect{Decimal: decimal}}
		return saved(t, Must(readTable(t, "a.csv", content, o)).Schema)
	}
	german := schemaOf("%d.%d", "comma")
	for s, values := range map[*samples.Schema]map[string]float32{
		german:                     {"3504": 3504, "3.504,5": 3504.5, "3,504": 3.504, "3.5": 3.5, "1.003.504": 1003504},
		schemaOf("%d,%d", "point"): {"3,504": 3504, "3,504.5": 3504.5, "3.504": 3.504},
		schemaOf("%d%d,5", ""):     {"3,504": 3.504, "3.504": 3.504},
	} {
		for cell, want := range values {
			Near(t, cell, Must(s.Encode(map[string]string{"weight": cell})), []float32{want}, 0)
		}
	}
	Fails(t, Err(german.Encode(map[string]string{"weight": "3.504"})), "ambiguous", "want 3504 or 3,504")
	_, _, err := readRows(t, german, "b.csv", "weight,kind\n3.504,1\n")
	Fails(t, err, "ambiguous", "--decimal")
}
