package plots

import (
	"cmp"
	"context"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// The sizes of a diagram.
const (
	groupedNeurons = 1000 // beyond which it shows groups, if there are any
	diagramNeurons = 4000
	diagramEdges   = 20_000
	ringGroups     = 72
	markedGroups   = 12 // which have a mark of their own
)

const panelInches = 7

// nameFont has no kerning, which PNG files overdo until the letters of AVAL overlap.
var nameFont = font.Font{Typeface: "Liberation", Variant: "Mono", Size: 8}

// Wiring draws a graph into a PNG, SVG or PDF file: as a diagram and as a matrix. Positive weights are blue, negative ones red.
// A large graph gets a diagram of its groups. The titles say what a diagram leaves out, and any further parts that the graph lacks.
func Wiring(ctx context.Context, path string, g *graph.Graph, lacking ...string) error {
	if err := g.Check(); err != nil {
		return err
	}
	f := figure{width: panelInches, height: panelInches, columns: 2, panels: []*plot.Plot{matrixPanel(g)}}
	if len(lacking) > 0 {
		f.panels[0].Title.Text += "; not drawn: " + strings.Join(lacking, ", ")
	}
	var err error
	switch {
	case g.Len() > groupedNeurons && len(graph.Distinct(g.Groups)) > 1 && !feedsForward(g):
		err = f.addGroups(g)
	case g.Len() <= diagramNeurons:
		err = f.addNeurons(ctx, g)
	default:
		f.panels[0].Title.Text += "; too many for a diagram without groups"
	}
	if err != nil {
		return err
	}
	return f.save(path)
}

func feedsForward(g *graph.Graph) bool {
	_, isAcyclic := byDepth(g, lists.Indices(g.Len()))
	return isAcyclic && g.Len() <= diagramNeurons
}

func (f *figure) addNeurons(ctx context.Context, g *graph.Graph) (err error) {
	d, title := diagram{Graph: strongest(g, diagramEdges)}, "The neurons and their edges"
	if d.layout, err = arrange(ctx, g); err != nil {
		return err
	}
	if d.Wiring.Len() < g.Wiring.Len() {
		title = fmt.Sprintf("The neurons, and their %d strongest edges", d.Wiring.Len())
	}
	if !d.isRing && d.columns == nil && g.Names != nil {
		title += "; the names are of those with the most edges"
	}
	var marks []legendEntry
	d.glyphs, marks = markGroups(g, d.radius())
	f.panels, f.legend = slices.Insert(f.panels, 0, d.panel(title)), append(d.edgeLegend("weight"), marks...)
	return nil
}

func strongest(g *graph.Graph, edges int) *graph.Graph {
	strengths := lists.Map(lists.Indices(g.Wiring.Len()), func(i int) float64 { return math.Abs(g.Weight(i)) })
	kept := graph.Top(strengths, min(len(strengths), edges))
	return g.Keep(func(i int, _ graph.Edge) bool { return kept[i] })
}

// A grouping has the largest groups of a graph by name, and then all others as one.
type grouping struct {
	names []string
	sizes []int
	of    []int // each neuron's place in those
	// merged says that the last stands for several.
	merged bool
}

func groupsOf(g *graph.Graph, most int) (s grouping) {
	names, sizes := slices.Sorted(slices.Values(graph.Distinct(g.Groups))), map[string]float64{}
	for _, group := range g.Groups {
		sizes[group]++
	}
	s.names, s.merged = names, len(names) > most
	if s.merged {
		s.names = lists.Pick(names, lists.Marked(graph.Top(lists.Map(names, func(name string) float64 { return sizes[name] }), most-1)))
	}
	s.sizes = make([]int, min(len(names), most))
	for _, group := range g.Groups {
		place, isOwn := slices.BinarySearch(s.names, group)
		if !isOwn {
			place = len(s.names)
		}
		s.of = append(s.of, place)
		s.sizes[place]++
	}
	if s.merged {
		s.names = append(s.names, fmt.Sprint(len(names)-len(s.names), " other groups"))
	}
	for i, name := range s.names {
		s.names[i] = fmt.Sprintf("%s (%d)", cutTo(cmp.Or(name, noGroup), longestName-7), s.sizes[i])
	}
	return s
}

// markGroups returns each neuron's mark, and their legend.
func markGroups(g *graph.Graph, radius vg.Length) (glyphs []draw.GlyphStyle, legend []legendEntry) {
	gray := draw.GlyphStyle{Color: color.Gray{90}, Radius: radius, Shape: draw.CircleGlyph{}}
	if len(graph.Distinct(g.Groups)) < 2 {
		return slices.Repeat([]draw.GlyphStyle{gray}, g.Len()), nil
	}
	// The colors are not those of the edges.
	colors := []color.Color{green, palette[3], palette[4], color.RGBA{70, 30, 130, 255}}
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}
	s := groupsOf(g, markedGroups)
	styles := make([]draw.GlyphStyle, len(s.names))
	for i := range styles { // by name, so that pictures of the same groups agree
		style := draw.GlyphStyle{Color: colors[i%len(colors)], Radius: radius, Shape: shapes[i%len(shapes)]}
		if s.merged && i == len(s.names)-1 {
			style = gray
		}
		styles[i], style.Radius = style, 3.5
		legend = append(legend, legendEntry{s.names[i], []plot.Thumbnailer{&plotter.Scatter{GlyphStyle: style}}})
	}
	return lists.Pick(styles, s.of), legend
}

// addGroups draws a node for each group, and the largest sums of the weights between them.
func (f *figure) addGroups(g *graph.Graph) error {
	s := groupsOf(g, ringGroups)
	var b graph.Builder
	for i, e := range g.Wiring.All() {
		b.Add(s.of[e.Source], s.of[e.Target], g.Weight(i))
	}
	groups, err := b.Graph(len(s.names))
	if err != nil {
		return err
	}
	groups.Names = s.names
	d := diagram{Graph: strongest(groups, 4*groups.Len()), layout: onRing(lists.Indices(groups.Len()))}
	d.glyphs, _ = markGroups(d.Graph, d.radius())
	title := fmt.Sprintf("The groups with their sizes, and the %d strongest of their %d connections", d.Wiring.Len(), groups.Wiring.Len())
	f.panels, f.legend = slices.Insert(f.panels, 0, d.panel(title)), d.edgeLegend("sum of weights")
	return nil
}

func signColor(weight, opacity float64) color.Color {
	c := blue
	if weight < 0 {
		c = vermilion
	}
	return color.NRGBA{c.R, c.G, c.B, uint8(255 * opacity)}
}

// A painter draws on a plot's canvas, with a function from its data to the canvas.
type painter func(c draw.Canvas, at func(x, y float64) vg.Point)

func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	paint(c, func(a, b float64) vg.Point { return vg.Point{X: x(a), Y: y(b)} })
}

func rectangle(c draw.Canvas, from, to vg.Point, fill color.Color) {
	c.FillPolygon(fill, []vg.Point{from, {X: to.X, Y: from.Y}, to, {X: from.X, Y: to.Y}})
}

const longestName = 26

func shorten(name string) string { return cutTo(name, longestName) }

func cutTo(name string, length int) string {
	if runes := []rune(name); len(runes) > length {
		return plain(string(runes[:length-1])) + "…"
	}
	return plain(name)
}
