package datasets_test

import (
	"fmt"
	"testing"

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
		"2024-08-24,3400000000,1": "deviations", "2024-08-24,0,1": "deviations", "2024-08-24,1700000000,2024-08-24": "is a date",
	} {
		_, _, err := readRows(t, s, "b.csv", "day,unix,size\n"+row+"\n")
		Fails(t, err, "line 2", want)
	}
	rows, _, err := readRows(t, s, "b.csv", "day,unix,size\n45528,1700000000,1\n2024-08-24,1700000000,1\n")
	OK(t, err)
	Near(t, "a day as a workbook has it", rows[0], rows[1], 0)
	Fails(t, Err(readTable(t, "a.csv", content, datasets.TableOptions{Targets: []string{"day"}})), `"day" holds dates`)
}
