package graphfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/internal/table/columnar"
	"github.com/coppice-ml/coppice/internal/table/workbook"
)

// Options decide what a file leaves open. Each is a flag too.
type Options struct {
	// Sheet names the sheet of a workbook, or the matrix in a .mat or .npz file.
	Sheet string
	// Layout is "edges" or "matrix", for a table that could be either.
	Layout string
	// MatrixRows says whether a matrix's rows are the "sources" or the "targets". By default
	// they are the sources, unless the matrix is headed otherwise.
	MatrixRows string
	// Source, Target and Weight name columns of an edge list, or give their
	// numbers, from 1. Weight may also name an attribute, or be "none".
	Source, Target, Weight string
	// Synapses is "chemical", the default, "electrical" or "all". Electrical
	// synapses run both ways.
	Synapses string
	// GapsApart puts the electrical synapses into the graph's Gaps, and not among its edges.
	GapsApart bool
	// Undirected makes each edge run both ways.
	Undirected bool
	// Dialect gives a table's separator, decimal mark and header.
	Dialect Dialect

	// ColumnKinds declares the kinds of some columns of an edge list or of Neurons, as in "layer=category".
	// It is a list with commas, as the String method of column.Kinds writes it.
	ColumnKinds string
	// TwinIDs says whether ids such as "AVAL" and "aval", or "7" and "007", are "apart" or "merged" into the first.
	// Without it they are refused, unless one list of neurons has both.
	TwinIDs string

	// Neurons names tables of the neurons, with commas. Their rows are joined to the wiring by id.
	// For a matrix without names, a plain list names its rows in their order.
	Neurons string
	// IDColumn names the columns of those that have the ids, with commas.
	IDColumn string
	// SignColumn and TransmitterColumn name columns of those or of an edge list, or are "none". By default they
	// are "sign", and one such as "nt_type". A sign overrides a transmitter.
	SignColumn, TransmitterColumn string
	// Group names the column of those that has the groups. By default it is one such as "cell_type".
	Group string
	// Inhibitory lists the transmitters that inhibit, with commas. It is [DefaultInhibitory] by default.
	Inhibitory string
	// MinSynapses leaves out the connections of a smaller absolute weight.
	MinSynapses float64
	// Only lists the neurons to keep, with commas, as terms of [graph.Graph.Select]. By default all are kept.
	Only string
}

// A Dialect settles a table's separator, decimal mark and header.
type Dialect = table.Dialect

// check refuses the options that a format has no use for.
func (o Options) check(format string) error {
	isTable := format == files.Text || format == files.Workbook
	switch {
	case o.Sheet != "" && !slices.Contains([]string{files.Workbook, files.MATLAB, files.NumPyArchive}, format):
		return errors.New("--sheet does not apply, as only an .xlsx workbook has sheets, and only .mat and .npz several matrices")
	case format == files.Columnar && o.Dialect == Dialect{}:
	case !isTable && (o.Layout+o.Source+o.Target != "" || o.Dialect != Dialect{}):
		return fmt.Errorf("the format is %s, so --layout, --source-column and the other flags for tables do not apply", format)
	}
	return nil
}

// A Summary says how a file was read.
type Summary struct {
	Format string `json:"format"`
	// Records counts the connections that the file lists, of every type.
	Records int `json:"records"`
	// Types counts them by synapse type, as the file spells it.
	Types map[string]int `json:"records_by_type,omitempty"`
	// Skipped counts the records left out for their type.
	Skipped int `json:"skipped"`
	// Repeats counts the edges whose weights were added to an earlier one's.
	Repeats int `json:"repeats"`
	// Notes tell of each choice or repair that the reader made.
	Notes []string `json:"notes,omitempty"`
}

// Read reads an edge list or adjacency matrix (text or .xlsx), an edge list as Parquet or Feather, a matrix as .npy, SciPy's
// .npz or MATLAB 5, GraphML, GML or Matrix Market, gzipped or not. A path may lead into a zip file: "data.zip/edges.csv".
func Read(ctx context.Context, path string, options Options) (g *graph.Graph, summary Summary, err error) {
	options.Layout, options.Synapses = strings.ToLower(options.Layout), strings.ToLower(cmp.Or(options.Synapses, chemical))
	if !slices.Contains([]string{"", "edges", "matrix"}, options.Layout) {
		return nil, Summary{}, fmt.Errorf("--layout is %q, want edges or matrix", options.Layout)
	}
	if !slices.Contains([]string{chemical, electrical, allSynapses}, options.Synapses) {
		return nil, Summary{}, fmt.Errorf("--synapses is %q, want chemical, electrical or all", options.Synapses)
	}
	options.MatrixRows = strings.ToLower(options.MatrixRows)
	if !slices.Contains([]string{"", ofSources, ofTargets}, options.MatrixRows) {
		return nil, Summary{}, fmt.Errorf("--matrix-rows is %q, want sources or targets", options.MatrixRows)
	}
	options.TwinIDs = strings.ToLower(options.TwinIDs)
	if !slices.Contains([]string{"", apart, merged}, options.TwinIDs) {
		return nil, Summary{}, fmt.Errorf("--twin-ids is %q, want apart or merged", options.TwinIDs)
	}
	kinds, err := parseKinds(options.ColumnKinds)
	if err != nil {
		return nil, Summary{}, err
	}
	c := newCollector(path, options, kinds)
	err = files.Read(path, func(r io.Reader) error {
		if err := c.read(bufio.NewReader(files.Cancelable(ctx, r))); err != nil {
			return err
		}
		g, err = c.graph()
		return err
	})
	if err == nil {
		g, err = c.annotate(ctx, g)
	}
	return g, c.Summary, err
}

func (c *collector) read(r *bufio.Reader) error {
	format := files.Format(c.path, r)
	if err := c.options.check(format); err != nil {
		return err
	}
	switch format {
	case files.Workbook:
		return c.readWorkbook(r)
	case files.GraphML:
		return c.readGraphML(table.Decode(r))
	case files.GML:
		return c.readGML(table.Decode(r))
	case files.MatrixMarket:
		return c.readMarket(table.Decode(r))
	case files.NumPyArray, files.NumPyArchive, files.MATLAB:
		return c.readArray(format, r)
	case files.Text, files.Columnar:
		t, err := openTable(format, r, c.options.Dialect)
		if err != nil {
			return err
		}
		return c.readTable(t)
	case files.Archive:
		return fmt.Errorf("the file is an archive: %s", files.Members(c.path))
	}
	return fmt.Errorf("the format is %s, which cannot be read as a wiring: save it as CSV, .xlsx, GraphML, GML or Matrix Market", format)
}

// openTable opens text, Parquet or Feather.
func openTable(format string, r io.Reader, d Dialect) (*table.Table, error) {
	if format == files.Columnar {
		return columnar.Open(r)
	}
	return table.Text(r, d)
}

func (c *collector) readWorkbook(r io.Reader) error {
	book, err := workbook.Open(r, c.options.Dialect)
	if err != nil {
		return err
	}
	defer book.Close()
	tables := map[string]*table.Table{}
	var choices []string
	for _, name := range book.Sheets() {
		if c.options.Sheet != "" && !strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(c.options.Sheet)) {
			continue
		}
		if tables[name], err = book.Sheet(name); err != nil {
			return fmt.Errorf("sheet %q: %w", name, err)
		}
		if width(tables[name].Body()) > 1 {
			choices = append(choices, name)
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(choices), func(name string) bool {
		return len(choices) > 1 && sheetType(name) != "" && !c.wants(sheetType(name))
	})
	switch {
	case len(tables) == 0:
		return fmt.Errorf("--sheet is %q, want one of %s", c.options.Sheet, quoted(book.Sheets()))
	case len(choices) == 0:
		return errors.New("no sheet holds a table")
	case len(fitting) != 1:
		return fmt.Errorf("several sheets hold a table: choose with --sheet from %s", quoted(choices))
	}
	name := fitting[0]
	if c.options.Synapses == electrical && sheetType(name) == chemical {
		return fmt.Errorf("--synapses is electrical, but the sheet %q has the chemical ones", name)
	}
	c.typed, c.onlyGaps = sheetType(name) != "", sheetType(name) == electrical
	if len(book.Sheets()) > 1 {
		c.note("read the sheet %q", name)
	}
	if err := c.readTable(tables[name]); err != nil {
		return fmt.Errorf("sheet %q: %w", name, err)
	}
	return nil
}

// sheetType returns the type of synapse that a sheet's name speaks of, if any.
func sheetType(name string) string {
	switch name = strings.ToLower(name); {
	case strings.Contains(name, "chem"):
		return chemical
	case strings.Contains(name, "gap") || strings.Contains(name, "electric"):
		return electrical
	}
	return ""
}

func quoted(names []string) string {
	const most = 30
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}
