package datasets_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/coppice-ml/coppice/datasets"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestRowNamesBesideAnEmptyLastColumn(t *testing.T) {
	const header = "size,color,kind\n"
	schema := Must(readTable(t, "a.csv", clean, datasets.TableOptions{})).Schema
	want, _, _ := readRows(t, schema, "a.csv", header+"4,red,\n5,blue,\n")
	for _, content := range []string{
		header + "1,4,red,\n2,5,blue,tea\n", "," + header + "1,4,red,\n2,5,blue,\n", "size,color,kind,\n4,red,,\n5,blue,,\n",
	} {
		if got, _, err := readRows(t, schema, "a.csv", content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v and %v, want %v", content, got, err, want)
		}
	}
	_, _, err := readRows(t, schema, "a.csv", header+"1,4,red,\n2,5,blue,\n")
	Fails(t, err, "one more cell than the header")
}

func TestAnEmptyRowIsNoted(t *testing.T) {
	hasNote(t, Must(readTable(t, "a.csv", clean+",,\n\n1,red,tea\n", datasets.TableOptions{})).Notes, "line 32,", "empty")
}

func TestAHeaderForAModelWithoutNames(t *testing.T) {
	schema := Must(readTable(t, "a.csv", rowsOf("%[2]v,%[3]s,%[4]s"), datasets.TableOptions{Targets: []string{"3"}})).Schema
	read := func(content string) ([]string, error) {
		rows, err := datasets.ReadRows(t.Context(), schema, Write(t, "b.csv", content), datasets.ReadOptions{Dialect: datasets.Dialect{Header: true}})
		return rows.Notes, err
	}
	hasNote(t, Must(read("size,color\n4,red\n")), "by their order")
	Fails(t, Err(read("2,1\nred,4\n")), "in the order 1, 2")
}

func TestAMergedCellCountsInEachOfItsRows(t *testing.T) {
	book := excelize.NewFile()
	OK(t, book.SetSheetRow("Sheet1", "A1", &[]any{"size", "kind", "color"}))
	for i := range 30 {
		OK(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+2), &[]any{i + 50, []string{"café", "tea"}[i%2]}))
		if i%5 == 0 {
			OK(t, book.SetCellValue("Sheet1", fmt.Sprint("C", i+2), []string{"red", "blue"}[i%2]))
			OK(t, book.MergeCell("Sheet1", fmt.Sprint("C", i+2), fmt.Sprint("C", i+5))) // so the fifth row has a gap
		}
	}
	text := linesOf("size,kind,color\n", 30, func(i int) string {
		color := map[bool]string{true: []string{"red", "blue"}[i/5%2]}[i%5 < 4]
		return fmt.Sprint(i+50, ",", []string{"café", "tea"}[i%2], ",", color)
	})
	got := Must(readTable(t, "a.xlsx", Must(book.WriteToBuffer()).String(), datasets.TableOptions{}))
	if want := Must(readTable(t, "a.csv", text, datasets.TableOptions{})); !reflect.DeepEqual(allOf(got), allOf(want)) {
		t.Errorf("got %v, want %v", allOf(got), allOf(want))
	}
}
