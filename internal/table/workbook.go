package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xuri/excelize/v2"

	"github.com/coppice-ml/coppice/internal/files"
)

// A Workbook is an open .xlsx file.
type Workbook struct{ file *excelize.File }

// OpenWorkbook reads an .xlsx file. Close it after use.
func OpenWorkbook(r io.Reader) (*Workbook, error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	limit := int64(files.UnpackedLimit(uint64(len(content))))
	file, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit})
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
