package graphfile

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/table"
)

// A writer may leave errors to the buffer, which keeps the first.
type writer func(*bufio.Writer, *graph.Graph) error

var writers = map[string]writer{
	".csv": edgeList(','), ".tsv": edgeList('\t'), ".txt": edgeList('\t'), ".edgelist": edgeList('\t'),
	".graphml": writeGraphML, ".mtx": writeMarket, ".dot": writeDOT, ".gv": writeDOT,
}

// Write replaces a file with a graph, in the format that its name ends in: an
// edge list (.csv, .tsv), .graphml, .mtx or .dot, each with .gz or without.
// An edge list has no place for groups, nor for the order of named neurons.
func Write(path string, g *graph.Graph) error {
	write, ok := writers[files.Extension(path)]
	if !ok {
		return fmt.Errorf("%s: the name ends in %q, want .csv, .tsv, .graphml, .mtx or .dot, with .gz or without", path, files.Extension(path))
	}
	if err := g.Check(); err != nil {
		return err
	}
	return files.ReplaceWith(path, func(w io.Writer) (err error) {
		if strings.HasSuffix(strings.ToLower(path), ".gz") {
			packed := gzip.NewWriter(w)
			defer func() { err = errors.Join(err, packed.Close()) }()
			w = packed
		}
		buffered := bufio.NewWriter(w)
		return errors.Join(write(buffered, g), buffered.Flush())
	})
}

// formatWeight gives a weight that came from a network no more digits than it had there.
func formatWeight(w float64) string {
	if float64(float32(w)) == w && w != float64(int64(w)) {
		return strconv.FormatFloat(w, 'g', -1, 32)
	}
	return strconv.FormatFloat(w, 'g', -1, 64)
}

// edgeList writes a neuron without edges as a row with no target and weight 0.
func edgeList(separator rune) writer {
	return func(w *bufio.Writer, g *graph.Graph) error {
		out := csv.NewWriter(w)
		out.Comma = separator
		names, isolated, in, outward := make([]string, g.Len()), []int{}, g.Wiring.InDegrees(), g.Wiring.OutDegrees()
		for n := range names {
			names[n] = table.Guard(g.Name(n))
			if in[n]+outward[n] == 0 {
				isolated = append(isolated, n)
			}
		}
		cells := 3
		if g.Weights == nil && len(isolated) == 0 {
			cells = 2
		}
		row := func(source, target, weight string) {
			_ = out.Write([]string{source, target, weight}[:cells]) // Error reports it
		}
		row("source", "target", "weight")
		for i, e := range g.Wiring.All() {
			row(names[e.Source], names[e.Target], formatWeight(g.Weight(i)))
		}
		for _, n := range isolated {
			row(names[n], "", "0")
		}
		out.Flush()
		return out.Error()
	}
}

// writeDOT gives weights as "value", since Graphviz wants its "weight" whole and positive.
func writeDOT(w *bufio.Writer, g *graph.Graph) error {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	fmt.Fprintln(w, "digraph {")
	for n := range g.Len() {
		fmt.Fprintf(w, `  "%s"`, escape(g.Name(n)))
		if g.Groups != nil {
			fmt.Fprintf(w, ` [class="%s"]`, escape(g.Groups[n]))
		}
		fmt.Fprintln(w, ";")
	}
	for i, e := range g.Wiring.All() {
		fmt.Fprintf(w, `  "%s" -> "%s"`, escape(g.Name(e.Source)), escape(g.Name(e.Target)))
		if g.Weights != nil {
			fmt.Fprintf(w, ` [value="%s"]`, formatWeight(g.Weights[i]))
		}
		fmt.Fprintln(w, ";")
	}
	_, err := fmt.Fprintln(w, "}")
	return err
}
