package graphfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/notation"
)

// neuronComment carries what Matrix Market has no place for.
const neuronComment = "%% neuron %d %q %q"

// A marketReader reads Matrix Market, whose entry (i, j) is the edge i → j unless the options turn it round.
type marketReader struct {
	*collector
	coordinate, pattern bool
	symmetry            string
	labels              map[int][2]string // name and group
	numbers             notation.Numbers

	size, entries, seen int
	row, column         int // of an array's next value
}

func (c *collector) readMarket(r io.Reader) error {
	c.Format, c.ordered = "Matrix Market", true
	if err := c.orient(); err != nil {
		return err
	}
	m := &marketReader{collector: c, labels: map[int][2]string{}}
	lines := bufio.NewScanner(r)
	for number := 1; lines.Scan(); number++ {
		if err := m.readLine(strings.TrimSpace(lines.Text())); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if m.size == 0 || m.seen != m.entries {
		return fmt.Errorf("the file has %d entries, want a line of sizes and then the %d that it announces", m.seen, m.entries)
	}
	if err := cmp.Or(m.numbers.Settled(), c.checkNoColumns()); err != nil {
		return err
	}
	for n := 1; n <= m.size; n++ {
		label, ok := m.labels[n]
		if !ok {
			label[0] = strconv.Itoa(n)
		}
		if int(c.neuron(label[0])) != n-1 {
			return fmt.Errorf("two neurons are named %q, want each name once", label[0])
		}
		c.groups[n-1] = label[1]
	}
	return nil
}

func (m *marketReader) readLine(line string) error {
	switch {
	case line == "":
		return nil
	case m.symmetry == "":
		return m.readBanner(strings.Fields(strings.ToLower(line)))
	case line[0] == '%':
		var n int
		var label [2]string
		if _, err := fmt.Sscanf(line, neuronComment, &n, &label[0], &label[1]); err == nil {
			m.labels[n] = label
		}
		return nil
	case m.size == 0:
		return m.readSizes(strings.Fields(line))
	}
	return m.readEntry(strings.Fields(line))
}

func (m *marketReader) readBanner(words []string) error {
	if len(words) != 5 || words[0] != "%%matrixmarket" || words[1] != "matrix" || words[2] != "coordinate" && words[2] != "array" {
		return errors.New(`the banner is missing, want one such as "%%MatrixMarket matrix coordinate real general"`)
	}
	if !slices.Contains([]string{"real", "double", "integer", "unsigned-integer", "pattern"}, words[3]) ||
		!slices.Contains([]string{"general", "symmetric", "skew-symmetric"}, words[4]) {
		return fmt.Errorf("the matrix is %s %s, want real, integer or pattern, and general, symmetric or skew-symmetric", words[3], words[4])
	}
	m.coordinate, m.pattern, m.symmetry = words[2] == "coordinate", words[3] == "pattern", words[4]
	m.weighted = !m.pattern
	return nil
}

func (m *marketReader) readSizes(words []string) error {
	var sizes []int
	for _, w := range words {
		if n, err := strconv.Atoi(w); err == nil && n >= 0 {
			sizes = append(sizes, n)
		}
	}
	if len(sizes) != len(words) || m.coordinate && len(sizes) != 3 || !m.coordinate && len(sizes) != 2 {
		return fmt.Errorf("the sizes are %.40q, want rows, columns and, for coordinates, entries", words)
	}
	n := sizes[0]
	if n != sizes[1] || n < 1 || n > MaxNeurons {
		return fmt.Errorf("the matrix is %d × %d, want a square one of 1 to %d rows", n, sizes[1], MaxNeurons)
	}
	m.size, m.entries = n, map[string]int{"general": n * n, "symmetric": n * (n + 1) / 2, "skew-symmetric": n * (n - 1) / 2}[m.symmetry]
	m.row = m.firstRow()
	if m.coordinate {
		m.entries = sizes[2]
	}
	if n > limit.MarketRows && n/100 > m.entries {
		return fmt.Errorf("the matrix has %d rows and %d entries, want an entry for each 100 rows", n, m.entries)
	}
	return nil
}

// firstRow returns where an array's present column starts.
func (m *marketReader) firstRow() int {
	return map[string]int{"general": 0, "symmetric": m.column, "skew-symmetric": m.column + 1}[m.symmetry]
}

func (m *marketReader) readEntry(words []string) (err error) {
	m.seen++
	if m.seen > m.entries {
		return fmt.Errorf("the file goes on after the %d entries that it announces", m.entries)
	}
	i, j := m.row, m.column
	if !m.coordinate {
		m.row++
		if m.row == m.size {
			m.column++
			m.row = m.firstRow()
		}
	} else if len(words) >= 2 {
		i, _ = strconv.Atoi(words[0]) // 0, which is out of range, if it fails
		j, _ = strconv.Atoi(words[1])
		i, j = i-1, j-1
		if min(i, j) < 0 || max(i, j) >= m.size {
			return fmt.Errorf("the entry is at %.40q, want a row and a column from 1 to %d", words[:2], m.size)
		}
		words = words[2:]
	} else {
		return errors.New("the entry has no column")
	}
	weight := 1.0
	if m.pattern != (len(words) == 0) || len(words) > 1 {
		return fmt.Errorf("the entry has %d values, which does not fit the banner", len(words))
	}
	if !m.pattern {
		if weight, err = m.numbers.Number(words[0]); err != nil {
			return err
		}
	}
	if weight == 0 && !m.coordinate {
		return nil
	}
	m.Records++
	m.connectCell(int32(i), int32(j), weight, m.symmetry == "symmetric")
	if m.symmetry == "skew-symmetric" && weight != 0 {
		m.connectCell(int32(j), int32(i), -weight, false)
	}
	return nil
}

func writeMarket(w *bufio.Writer, g *graph.Graph) error {
	field := "real"
	if g.Weights == nil {
		field = "pattern"
	}
	fmt.Fprintf(w, "%%%%MatrixMarket matrix coordinate %s general\n%% Rows are sources.\n", field)
	for n, name := range g.Names {
		group := ""
		if g.Groups != nil {
			group = g.Groups[n]
		}
		if name != strconv.Itoa(n+1) || group != "" {
			fmt.Fprintf(w, neuronComment+"\n", n+1, name, group)
		}
	}
	fmt.Fprintln(w, g.Len(), g.Len(), g.Wiring.Len())
	for i, e := range g.Wiring.All() {
		fmt.Fprint(w, e.Source+1, e.Target+1)
		if g.Weights != nil {
			fmt.Fprint(w, " ", formatWeight(g.Weights[i]))
		}
		fmt.Fprintln(w)
	}
	return nil
}
