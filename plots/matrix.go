package plots

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	imagedraw "image/draw"
	"math"
	"regexp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

const (
	noGroup        = "no group"
	maxBins        = 300 // of a matrix's side
	labeledNeurons = 48  // along an axis
)

// A lineup is some neurons along an axis, by group and then by name. The order in which an edge list first names
// them would draw a diagonal that is not there.
type lineup struct {
	names, groups []string
	order, place  []int
}

var digits = regexp.MustCompile(`\d+`)

func newLineup(names, groups []string) lineup {
	l := lineup{names: names, order: lists.Indices(len(names)), place: make([]int, len(names))}
	keys := lists.Map(names, func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	})
	slices.SortStableFunc(l.order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	if len(graph.Distinct(groups)) > 1 {
		l.groups = groups
		slices.SortStableFunc(l.order, func(a, b int) int { return cmp.Compare(groups[a], groups[b]) })
	}
	for place, n := range l.order {
		l.place[n] = place
	}
	return l
}

// bounds returns the place at which each group starts, and the end.
func (l lineup) bounds() []int {
	return append(lists.Filter(lists.Indices(len(l.groups)), func(i int) bool {
		return i == 0 || l.groups[l.order[i]] != l.groups[l.order[i-1]]
	}), len(l.order))
}

// label names each neuron if they are few, and otherwise the groups that there is room for, the larger first.
func (l lineup) label(a *plot.Axis) {
	n, bounds := float64(len(l.order)), l.bounds()
	var ticks plot.ConstantTicks
	switch {
	case len(l.order) <= labeledNeurons:
		for place, neuron := range l.order {
			ticks = append(ticks, plot.Tick{Value: float64(place), Label: shorten(l.names[neuron])})
		}
	case l.groups == nil:
		a.Tick.Marker = roundTicks{least: 1}
		return
	default:
		bySize := lists.Indices(len(bounds) - 1)
		slices.SortStableFunc(bySize, func(i, k int) int { return bounds[k+1] - bounds[k] - bounds[i+1] + bounds[i] })
		for _, i := range bySize {
			middle := float64(bounds[i]+bounds[i+1]-1) / 2
			if !slices.ContainsFunc(ticks, func(t plot.Tick) bool { return math.Abs(t.Value-middle) < n/48 }) {
				ticks = append(ticks, plot.Tick{Value: middle, Label: shorten(cmp.Or(l.groups[l.order[bounds[i]]], noGroup))})
			}
		}
	}
	if groups := len(bounds) - 1; len(l.order) > labeledNeurons && len(ticks) < groups {
		a.Label.Text += fmt.Sprintf(" (%d of the %d groups are named)", len(ticks), groups)
	}
	a.Tick.Marker, a.Tick.Label.Font = ticks, nameFont
}

// A heatMap has a value for each of some bins, row by row, and covers some columns and rows.
type heatMap struct {
	values        []float64
	across, down  int
	columns, rows float64
	// left is the number of the first column. The first row is 0, and on top.
	left float64
	unit string
}

// limit returns the magnitude from which on the color is full: that which one value in fifty exceeds, of those that are not zero.
func (m heatMap) limit() float64 {
	sizes := slices.Sorted(slices.Values(lists.Filter(lists.Map(m.values, math.Abs), func(v float64) bool { return v > 0 })))
	if len(sizes) == 0 {
		return 1
	}
	return sizes[len(sizes)-1-len(sizes)/50]
}

// signedShade goes by the square root, so that small values show.
func signedShade(share float64) color.Color {
	full, weight := blue, math.Sqrt(min(math.Abs(share), 1))
	if share < 0 {
		full = vermilion
	}
	mix := func(part uint8) uint8 { return uint8(255 - weight*float64(255-part)) }
	return color.RGBA{mix(full.R), mix(full.G), mix(full.B), 255}
}

// addTo draws the map, lines at some bounds of its rows and columns, and a color bar on its right.
func (m heatMap) addTo(p *plot.Plot, rowBounds, columnBounds []int) {
	left, limit := m.left-0.5, m.limit()
	right := left + m.columns
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = left, right+0.18*m.columns, -0.5, m.rows-0.5
	p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	p.X.Width = 0
	wide, high := max(1, 1200/m.across), max(1, 1200/m.down) // pixels of a bin, which keep it sharp
	picture := image.NewRGBA(image.Rect(0, 0, m.across*wide, m.down*high))
	for i, v := range m.values {
		x, y := i%m.across*wide, i/m.across*high
		imagedraw.Draw(picture, image.Rect(x, y, x+wide, y+high), image.NewUniform(signedShade(v/limit)), image.Point{}, imagedraw.Src)
	}
	p.Add(painter(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		c.DrawImage(vg.Rectangle{Min: at(left, m.rows-0.5), Max: at(right, -0.5)}, picture)
		line := draw.LineStyle{Color: color.Gray{150}, Width: 0.3}
		for _, bound := range append(thinned(rowBounds), 0, int(m.rows)) {
			c.StrokeLines(line, []vg.Point{at(left, float64(bound)-0.5), at(right, float64(bound)-0.5)})
		}
		for _, bound := range append(thinned(columnBounds), 0, int(m.columns)) {
			c.StrokeLines(line, []vg.Point{at(left+float64(bound), -0.5), at(left+float64(bound), m.rows-0.5)})
		}
		m.drawBar(c, p.Y.Tick.Label, at(right+0.03*m.columns, 0.75*m.rows-0.5), at(right+0.055*m.columns, 0.25*m.rows-0.5), limit)
	}))
}

// thinned returns no bounds if they are too many to tell apart.
func thinned(bounds []int) []int {
	if len(bounds) > 60 {
		return nil
	}
	return slices.Clone(bounds)
}

func (m heatMap) drawBar(c draw.Canvas, label draw.TextStyle, from, to vg.Point, limit float64) {
	const stripes = 100
	low := 0.0
	if slices.Min(m.values) < 0 {
		low = -1
	}
	y := func(share float64) vg.Length { return from.Y + (to.Y-from.Y)*vg.Length((share-low)/(1-low)) }
	for i := range stripes {
		share := low + (1-low)*float64(i)/stripes
		rectangle(c, vg.Point{X: from.X, Y: y(share)}, to, signedShade(share+(1-low)/2/stripes))
	}
	label.Font, label.XAlign, label.YAlign = nameFont, draw.XLeft, draw.YCenter
	for _, share := range []float64{low, (low + 1) / 2, 1} {
		beyond := ""
		if share == 1 && slices.Max(m.values) > limit {
			beyond = "≥"
		} else if share == -1 && slices.Min(m.values) < -limit {
			beyond = "≤"
		}
		c.FillText(label, vg.Point{X: to.X + 3, Y: y(share)}, fmt.Sprintf("%s%.3g", beyond, share*limit))
	}
	label.YAlign = draw.YBottom
	c.FillText(label, vg.Point{X: from.X, Y: to.Y + 8}, m.unit)
}

func matrixPanel(g *graph.Graph) *plot.Plot {
	n, bins := g.Len(), min(g.Len(), maxBins)
	l := newLineup(lists.Map(lists.Indices(n), g.Name), g.Groups)
	m := heatMap{values: make([]float64, bins*bins), across: bins, down: bins, columns: float64(n), rows: float64(n), unit: "weight"}
	for i, e := range g.Wiring.All() {
		m.values[l.place[e.Source]*bins/n*bins+l.place[e.Target]*bins/n] += g.Weight(i)
	}
	if bins < n {
		m.unit = "summed\nweights"
	}
	p := newPlot(fmt.Sprintf("%d neurons, %d edges", n, g.Wiring.Len()), "target", "source")
	l.label(&p.X)
	l.label(&p.Y)
	if _, named := p.X.Tick.Marker.(plot.ConstantTicks); named {
		p.X.Tick.Label.Rotation, p.X.Tick.Label.XAlign, p.X.Tick.Label.YAlign = math.Pi/2, draw.XRight, draw.YCenter
		p.X.Tick.Length = 0
	} else {
		p.X.Tick.Marker = plot.ConstantTicks(p.X.Tick.Marker.Ticks(0, float64(n-1)))
	}
	m.addTo(p, l.bounds(), l.bounds())
	return p
}
