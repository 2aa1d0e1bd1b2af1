package table

import (
	"errors"
	"fmt"
	"io"

	"github.com/xuri/excelize/v2"
)

// maxUnpacked bounds what a workbook may unpack to.
const maxUnpacked = 2 << 30

// A Workbook is an open .xlsx file.
type Workbook struct{ file *excelize.File }

// OpenWorkbook reads an .xlsx file. Close it after use.
func OpenWorkbook(r io.Reader) (*Workbook, error) {
	file, err := excelize.OpenReader(r, excelize.Options{UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked})
	if err != nil {
		return nil, fmt.Errorf("the file is not an .xlsx workbook that can be read: %w", err)
	}
	return &Workbook{file}, nil
}

// Close releases the workbook.
func (w *Workbook) Close() error { return w.file.Close() }

// Sheets returns the names of the sheets.
func (w *Workbook) Sheets() []string { return w.file.GetSheetList() }

// Sheet opens a sheet. Cells have their stored values, not the ones on display.
func (w *Workbook) Sheet(name string) (*Table, error) {
	rows, err := w.file.Rows(name)
	if err != nil {
		return nil, err
	}
	line := 0
	return newTable(func() (Row, bool, error) {
		if !rows.Next() {
			return Row{}, false, errors.Join(rows.Error(), rows.Close())
		}
		line++
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		return Row{Line: line, Cells: cells}, true, err
	}, 0)
}
