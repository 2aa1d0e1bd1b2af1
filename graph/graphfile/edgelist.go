package graphfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

var dropSeparators = strings.NewReplacer(" ", "", "_", "", "-", "")

func fold(text string) string { return dropSeparators.Replace(strings.ToLower(text)) }

func (c *collector) readEdges(t *table.Table, header table.Row) error {
	below := bodyBelow(t, header)
	firstLine := header.Line
	if t.Types == nil && continuesHeader(header, below) {
		header, below = joinHeaders(header, below[0]), below[1:]
		c.note("took lines %d and %d together for the header", firstLine, header.Line)
	}
	at, err := c.namedColumns(header.Cells, below)
	if err != nil {
		return err
	}
	return c.readRecords(t, firstLine, header, at)
}

// bodyBelow returns the first rows below a header.
func bodyBelow(t *table.Table, header table.Row) []table.Row {
	return lists.Filter(t.Body(), func(r table.Row) bool { return r.Line > header.Line })
}

// readBareEdges reads an edge list that has no header, or one with unknown names.
func (c *collector) readBareEdges(t *table.Table, rows []table.Row) error {
	if d := t.Dialect; d.Header || !d.NoHeader && hasHeader(rows) {
		return c.readEdges(t, rows[0])
	}
	at, err := c.bareColumns(rows)
	if err != nil {
		return err
	}
	if err := c.readRecords(t, rows[0].Line, table.Row{Line: rows[0].Line - 1}, at); err != nil {
		return err
	}
	return c.checkFirstEdge(rows[0], at)
}

// checkFirstEdge refuses a first row that may as well be a header: it has only words, and no other edge has its names.
func (c *collector) checkFirstEdge(first table.Row, at columns) error {
	isRecord := max(at.weight, at.kind, at.sign) >= 0 || slices.ContainsFunc(first.Cells, notation.IsNumber)
	if isRecord || c.options.Dialect.NoHeader {
		return nil
	}
	from, to := first.Cell(at.source), first.Cell(at.target)
	isFirst := func(n int32) bool { return n == c.numbers[from] || n == c.numbers[to] }
	joinsOthers := func(e connection) bool { return isFirst(e.source) != isFirst(e.target) }
	isJoined := slices.ContainsFunc(c.edges.oneWay, joinsOthers) || slices.ContainsFunc(c.edges.bothWays, joinsOthers)
	if !isJoined && from != to && len(c.names) > 2 {
		return fmt.Errorf("line %d could be a header or the edge %q → %q, as no other edge has those names: "+
			"choose with --header or --no-header", first.Line, from, to)
	}
	c.note("found no header, and took %q → %q for an edge; --header says otherwise", from, to)
	return nil
}

// readRecords reads the rows below the header, of a table that starts on firstLine.
func (c *collector) readRecords(t *table.Table, firstLine int, header table.Row, at columns) error {
	c.Format = "edge list"
	if err := c.settle(t, at); err != nil {
		return err
	}
	types := newTypeTally(at.heading(at.kind), cells(bodyBelow(t, header), at.kind))
	var repeated, beside, remarks []int
	var total *table.Row // a row that is named like the sum, until another follows
	read := func(row table.Row) error {
		if n := len(at.headings); len(row.Cells) > n && row.Cells[n] == "" { // set apart, so no cell has slipped there
			row.Cells, remarks = row.Cells[:n], append(remarks, row.Line)
		}
		if c.options.Source != "" && at.isBlank(row) {
			beside = append(beside, row.Line)
			return nil
		}
		if err := c.readRecord(t, row, at, types); err != nil {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
		return nil
	}
	for row, err := range t.Rows(header.Line) {
		if err == nil && total != nil {
			err, total = read(*total), nil
		}
		switch {
		case err != nil:
			return err
		case slices.Equal(row.Cells, header.Cells): // files joined end to end
			repeated = append(repeated, row.Line)
		case table.IsTotal(row.Cell(0)) && c.Records > 1 && notation.IsSum(row.Cell(at.weight), c.weightSum):
			total = new(row)
		default:
			if err := read(row); err != nil {
				return err
			}
		}
	}
	if total != nil {
		c.note("left out line %d, as the sum of the others", total.Line)
	}
	if repeated != nil {
		c.note("left out %s, as the header once more", table.Lines(repeated))
	}
	if remarks != nil {
		c.note("left out the cells right of the table on %s", table.Lines(remarks))
	}
	if beside != nil {
		c.note("left out %s, as the chosen columns are empty there", table.Lines(beside))
	}
	c.Notes = append(c.Notes, t.LeftOut(firstLine)...)
	return cmp.Or(types.settle(c), t.Settled())
}

func (c *collector) readRecord(t *table.Table, row table.Row, at columns, types *typeTally) error {
	from, to := row.Cell(at.source), row.Cell(at.target)
	switch {
	case from != "" && to == "" && row.Cell(at.weight) == "0": // how Write lists a neuron without edges
		c.neuron(from)
		return nil
	case from == "" || to == "":
		return fmt.Errorf("the source is %q and the target %q, want a name for each; merged cells count only in their first row", from, to)
	case len(row.Cells) > len(at.headings):
		return fmt.Errorf("there are %d cells, want at most %d; if a column has no heading, "+
			"as the names of the rows have none in R, add one", len(row.Cells), len(at.headings))
	}
	if err := cmp.Or(at.checkEnd(t, from, at.source), at.checkEnd(t, to, at.target)); err != nil {
		return err
	}
	weight, err := c.weightOf(t, row, at.weight)
	if err != nil {
		return fmt.Errorf("%w; the weights are read from the column %q", err, at.heading(at.weight))
	}
	kind, err := types.classify(c, row.Cell(at.kind))
	if err != nil {
		return err
	}
	c.Records++
	c.weightSum += weight
	source := c.neuron(from)
	if kind == muscle && strings.EqualFold(to, "NMJ") {
		c.Skipped++
		return nil
	}
	target := c.neuron(to)
	c.hasSigns = at.sign >= 0
	if weight, err = c.withTraits(kind, source, target, row.Cell(at.transmitter), row.Cell(at.sign), weight); err != nil {
		return err
	}
	c.connectAs(kind, source, target, weight, kind == undirected)
	return nil
}

// isBlank reports whether a row has nothing of an edge, as beside a longer table.
func (at columns) isBlank(row table.Row) bool {
	return row.Cell(at.source) == "" && row.Cell(at.target) == "" && row.Cell(at.weight) == ""
}

// checkEnd refuses a mark such as NA for a source or target, unless the file or the options say that it is a name.
func (at columns) checkEnd(t *table.Table, cell string, place int) error {
	if err := notation.CheckCell(cell); err != nil {
		return err
	}
	if t.Types != nil || !notation.IsGap(cell) || at.given[at.source]+at.given[at.target] != "" {
		return nil
	}
	return fmt.Errorf("%q may be a missing id: remove such rows or, if it is a neuron's name, give %s",
		cell, kindFlag(at.headings[place], column.Category))
}

// connectAs adds a connection if the options ask for its kind.
func (c *collector) connectAs(kind string, source, target int32, weight float64, bothWays bool) {
	switch {
	case kind == received || kind == electrical && !c.wants(electrical) || kind != electrical && kind != "" && !c.wants(chemical):
		c.Skipped++
	case kind == electrical && c.options.GapsApart:
		c.add(&c.gaps, connection{source, target, weight}, bothWays, true)
	case kind == electrical:
		c.add(&c.edges, connection{source, target, weight}, bothWays, true)
		c.mixed = true
	default:
		c.connect(source, target, weight, bothWays)
	}
}

var errNoWeight = errors.New("the weight is missing: fill it in, choose another column with --weight-column, " +
	"or pass --weight-column none")

// networkXWeight finds the weight in attributes such as {'weight': 0.5}.
var networkXWeight = regexp.MustCompile(`'weight': (?:np\.\w+\()?([^,})]+)`)

func (c *collector) weightOf(t *table.Table, row table.Row, column int) (float64, error) {
	if column < 0 {
		return 1, nil
	}
	cell := row.Cell(column)
	if strings.HasPrefix(cell, "{") {
		found := networkXWeight.FindStringSubmatch(cell)
		c.unweighted = c.unweighted || found == nil
		if found == nil && !c.weighted {
			return 1, nil
		}
		if c.unweighted {
			return 0, fmt.Errorf("some edges have a weight, and for others %w", errNoWeight)
		}
		cell = found[1]
	}
	if cell == "" {
		return 0, errNoWeight
	}
	c.weighted = true
	weight, err := t.Number(cell)
	if err != nil {
		return 0, fmt.Errorf("the weight %w, or pass --weight-column none", err)
	}
	return weight, nil
}
