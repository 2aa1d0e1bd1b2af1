package graphfile

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
)

type graphMLKey struct {
	ID      string `xml:"id,attr"`
	For     string `xml:"for,attr"`
	Name    string `xml:"attr.name,attr"`
	Default string `xml:"default"`
}

type graphMLElement struct {
	ID       string    `xml:"id,attr"`
	Source   string    `xml:"source,attr"`
	Target   string    `xml:"target,attr"`
	Directed string    `xml:"directed,attr"`
	Nested   *struct{} `xml:"graph"`
	Data     []struct {
		Key    string `xml:"key,attr"`
		Value  string `xml:",chardata"`
		Shapes []struct {
			Labels []string `xml:"NodeLabel"`
		} `xml:",any"` // yEd's
	} `xml:"data"`
}

type graphMLReader struct {
	attributed
	keys       []graphMLKey
	graphs     int
	undirected bool
}

// shallow passes tokens on until they nest too deeply.
type shallow struct {
	decoder *xml.Decoder
	depth   int
}

func (s *shallow) Token() (xml.Token, error) {
	token, err := s.decoder.Token()
	switch token.(type) {
	case xml.StartElement:
		s.depth++
	case xml.EndElement:
		s.depth--
	}
	if s.depth > limit.Nesting {
		return nil, errNesting
	}
	return token, err
}

func (c *collector) readGraphML(r io.Reader) error {
	c.Format = "GraphML"
	text := xml.NewDecoder(r)
	text.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	decoder := xml.NewTokenDecoder(&shallow{decoder: text})
	var g graphMLReader
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && g.graphs == 0 {
			return errors.New("the file has no <graph> element, want GraphML")
		} else if errors.Is(err, io.EOF) {
			return c.collect(&g.attributed)
		} else if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok {
			line, _ := text.InputPos()
			if err := g.read(decoder, start, line); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
}

func (g *graphMLReader) read(decoder *xml.Decoder, start xml.StartElement, line int) error {
	switch kind := start.Name.Local; kind {
	case "key":
		g.keys = append(g.keys, graphMLKey{})
		return decoder.DecodeElement(&g.keys[len(g.keys)-1], &start)
	case "graph":
		g.graphs++
		if g.graphs > 1 {
			return errors.New("the file has a second graph, want one")
		}
		for _, a := range start.Attr {
			g.undirected = g.undirected || a.Name.Local == "edgedefault" && strings.EqualFold(a.Value, "undirected")
		}
	case "hyperedge":
		return errors.New("the graph has a hyperedge, want only edges")
	case "node", "edge":
		var x graphMLElement
		if err := decoder.DecodeElement(&x, &start); err != nil {
			return err
		}
		if x.Nested != nil {
			return fmt.Errorf("%s %q holds a nested graph, want a flat one", kind, x.ID)
		}
		for _, d := range x.Data {
			if !slices.ContainsFunc(g.keys, func(key graphMLKey) bool { return key.ID == d.Key }) {
				g.keys = append(g.keys, graphMLKey{ID: d.Key}) // not declared, so it goes by its id
			}
		}
		e := element{line: line, id: x.ID, source: x.Source, target: x.Target, attributes: g.attributes(kind, x)}
		if kind == "node" {
			g.nodes = append(g.nodes, e)
		} else {
			e.undirected = x.Directed == "false" || x.Directed == "0" || x.Directed == "" && g.undirected
			g.addEdge(e)
		}
	}
	return nil
}

// attributes returns an element's own values, and then the defaults. Several keys
// may have one name, as NetworkX writes values of mixed types.
func (g *graphMLReader) attributes(kind string, x graphMLElement) [][2]string {
	var own, labels, defaults [][2]string
	for _, key := range g.keys {
		if key.For != kind && key.For != "all" && key.For != "" {
			continue
		}
		name := cmp.Or(key.Name, key.ID)
		defaults = append(defaults, [2]string{name, key.Default})
		for _, d := range x.Data {
			if d.Key != key.ID {
				continue
			}
			own = append(own, [2]string{name, d.Value})
			if len(d.Shapes) > 0 && len(d.Shapes[0].Labels) > 0 {
				labels = append(labels, [2]string{"label", d.Shapes[0].Labels[0]})
			}
		}
	}
	return slices.DeleteFunc(slices.Concat(own, labels, defaults), func(a [2]string) bool { return strings.TrimSpace(a[1]) == "" })
}

func writeGraphML(w *bufio.Writer, g *graph.Graph) error {
	escape := func(text string) string {
		var b strings.Builder
		_ = xml.EscapeText(&b, []byte(text)) // a Builder takes anything
		return b.String()
	}
	fmt.Fprintln(w, xml.Header+`<graphml xmlns="http://graphml.graphdrawing.org/xmlns">`)
	fmt.Fprintln(w, `  <key id="group" for="node" attr.name="group" attr.type="string"/>`)
	fmt.Fprintln(w, `  <key id="weight" for="edge" attr.name="weight" attr.type="double"/>`)
	fmt.Fprintln(w, `  <graph edgedefault="directed">`)
	ids := make([]string, g.Len())
	for n := range ids {
		ids[n] = escape(g.Name(n))
		fmt.Fprintf(w, `    <node id="%s">`, ids[n])
		if g.Groups != nil {
			fmt.Fprintf(w, `<data key="group">%s</data>`, escape(g.Groups[n]))
		}
		fmt.Fprintln(w, "</node>")
	}
	for i, e := range g.Wiring.All() {
		fmt.Fprintf(w, `    <edge source="%s" target="%s">`, ids[e.Source], ids[e.Target])
		if g.Weights != nil {
			fmt.Fprintf(w, `<data key="weight">%s</data>`, formatWeight(g.Weights[i]))
		}
		fmt.Fprintln(w, "</edge>")
	}
	_, err := fmt.Fprintln(w, "  </graph>\n</graphml>")
	return err
}
