package graphfile

import (
	"errors"
	"fmt"
	"html"
	"io"
	"strings"
	"unicode"

	"github.com/coppice-ml/coppice/internal/limit"
)

// readGML reads the Graph Modeling Language: keys with values, and lists of
// those in brackets. Only the nodes and edges of the graph list matter.
func (c *collector) readGML(r io.Reader) error {
	c.Format = "GML"
	content, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	s := &gmlScanner{text: string(content), line: 1}
	var a attributed
	var open []string // the keys of the lists that are open
	var current element
	graphs, isDirected := 0, false
	for key := s.next(); key != ""; key = s.next() {
		inGraph := len(open) > 0 && open[0] == "graph"
		if key == "]" {
			switch {
			case len(open) == 0:
				return fmt.Errorf("line %d: a ] closes nothing", s.line)
			case inGraph && len(open) == 2 && open[1] == "node":
				current.id = current.get("id")
				a.nodes = append(a.nodes, current)
			case inGraph && len(open) == 2 && open[1] == "edge":
				current.source, current.target = current.get("source"), current.get("target")
				a.addEdge(current)
			}
			open = open[:len(open)-1]
			continue
		}
		switch key, value := strings.ToLower(key), s.next(); {
		case value == "" || value == "]":
			return fmt.Errorf("line %d: the key %.40q has no value", s.line, key)
		case value == "[" && len(open) == limit.Nesting:
			return fmt.Errorf("line %d: %w", s.line, errNesting)
		case value == "[":
			open = append(open, key)
			if len(open) == 2 {
				current = element{line: s.line}
			} else if len(open) == 1 && key == "graph" {
				graphs++
			}
		case inGraph && len(open) == 1 && key == "directed":
			isDirected = value != "0"
		case len(open) == 2:
			current.attributes = append(current.attributes, [2]string{key, html.UnescapeString(strings.Trim(value, `"`))})
		}
	}
	if len(open) > 0 {
		return errors.New("the file is cut short: a [ or a quote is not closed")
	}
	if graphs != 1 {
		return fmt.Errorf("the file has %d graphs, want one", graphs)
	}
	for i := range a.edges {
		own := a.edges[i].get("directed") // as Gephi writes a graph with both kinds
		a.edges[i].undirected = own == "0" || own == "" && !isDirected
	}
	return c.collect(&a)
}

type gmlScanner struct {
	text string
	line int
}

// next returns a bracket, a text with its quotes, a word, or "" at the end.
func (s *gmlScanner) next() string {
	s.take(len(s.text) - len(strings.TrimLeftFunc(s.text, unicode.IsSpace)))
	for strings.HasPrefix(s.text, "#") {
		s.take(strings.IndexByte(s.text, '\n'))
		s.take(len(s.text) - len(strings.TrimLeftFunc(s.text, unicode.IsSpace)))
	}
	switch {
	case s.text == "":
		return ""
	case s.text[0] == '[' || s.text[0] == ']':
		return s.take(1)
	case s.text[0] == '"':
		if end := strings.IndexByte(s.text[1:], '"'); end >= 0 {
			return s.take(end + 2)
		}
		return s.take(-1)
	}
	return s.take(strings.IndexFunc(s.text, func(r rune) bool { return unicode.IsSpace(r) || r == '[' || r == ']' }))
}

// take removes and returns the next n bytes, or all if n is negative.
func (s *gmlScanner) take(n int) (taken string) {
	if n < 0 {
		n = len(s.text)
	}
	taken, s.text = s.text[:n], s.text[n:]
	s.line += strings.Count(taken, "\n")
	return taken
}
