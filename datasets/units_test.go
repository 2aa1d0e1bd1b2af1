package datasets_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/coppice-ml/coppice/datasets"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestValuesInOtherUnitsAreRefused(t *testing.T) {
	content := linesOf("day,unix,size,kind", 60, func(i int) string {
		return fmt.Sprintf("20%02d-01-02,%d,%d.5,%d", 10+i, 1_700_000_000+7*i, i, i%2)
	})
	s := saved(t, Must(readTable(t, "a.csv", content, datasets.TableOptions{})).Schema)
	for row, want := range map[string]string{
		"1700000000,1700000000,1": "no day", "20240824,1700000000,1": "no day", "2024-08-24,2024-08-24,1": "is a date",
		"19959,1700000000,1": "another start", "23612,1700000000,1": "another start", "739488,1700000000,1": "another start", // R, Stata, MATLAB
		"2024-08-24,3400000000,1": "deviations", "2024-08-24,0,1": "deviations", "2024-08-24,1700000000,2024-08-24": "is a date",
	} {
		_, _, err := readRows(t, s, "b.csv", "day,unix,size\n"+row+"\n")
		Fails(t, err, "line 2", want)
	}
	rows, _, err := readRows(t, s, "b.csv", "day,unix,size\n45528,1700000000,1\n2024-08-24,1700000000,1\n")
	OK(t, err)
	Near(t, "a day as a workbook has it", rows[0], rows[1], 0)
	book := excelize.NewFile()
	OK(t, book.SetSheetRow("Sheet1", "A1", &[]any{"day", "unix", "size"}))
	OK(t, book.SetSheetRow("Sheet1", "A2", &[]any{time.Date(1954, 8, 23, 0, 0, 0, 0, time.UTC), 1700000000, 1}))
	inBook, _, err := readRows(t, s, "b.xlsx", Must(book.WriteToBuffer()).String())
	OK(t, err)
	rows, _, err = readRows(t, s, "b.csv", "day,unix,size\n1954-08-23,1700000000,1\n")
	OK(t, err)
	Near(t, "an early day in a workbook", inBook[0], rows[0], 0)
	fromR := Write(t, "b.csv", "day,unix,size,kind\n19959,1700000000,1,0\n")
	Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{Targets: []string{"kind"}, TestFile: fromR})), "another start")
	Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{Targets: []string{"day"}})), `"day" holds dates`)
}
