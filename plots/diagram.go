package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A diagram draws a graph as dots and lines.
type diagram struct {
	*graph.Graph
	layout
	glyphs []draw.GlyphStyle // of each neuron
	label  draw.TextStyle
}

// arrowEdges is the number of edges up to which each has an arrow.
const arrowEdges = 600

func (d diagram) radius() vg.Length {
	if d.columns != nil {
		return 3
	}
	return vg.Points(max(1.5, min(6, 45/math.Sqrt(float64(d.Len())))))
}

func (d diagram) hasArrows() bool { return d.isRing && d.Wiring.Len() <= arrowEdges }

func (d diagram) panel(title string) *plot.Plot {
	p := newPlot(title, "", "")
	p.HideAxes()
	d.label = p.X.Tick.Label
	d.label.Font, d.label.YAlign = nameFont, draw.YCenter
	var widest vg.Length
	for n := range d.Len() {
		widest = max(widest, d.label.Width(shorten(d.Name(n))))
	}
	p.Add(painter(func(c draw.Canvas, _ func(x, y float64) vg.Point) {
		half := c.Size().Scale(0.5)
		reach := vg.Point{X: half.X - widest - 14, Y: half.Y - 16}
		if side := min(half.X, half.Y); d.isRing {
			reach = vg.Point{X: side - widest - 14, Y: side - widest - 14}
		} else if d.columns == nil {
			reach = vg.Point{X: side - 8, Y: side - 8}
		}
		at := func(n int) vg.Point {
			return c.Center().Add(vg.Point{X: reach.X * vg.Length(d.places[n].x), Y: reach.Y * vg.Length(d.places[n].y)})
		}
		d.drawEdges(c, at)
		for n, glyph := range d.glyphs {
			c.DrawGlyph(glyph, at(n))
		}
		d.drawNames(c, at)
	}))
	return p
}

func (d diagram) drawNames(c draw.Canvas, at func(neuron int) vg.Point) {
	switch {
	case d.isRing:
		d.nameRing(c, at)
	case d.columns != nil:
		d.nameColumns(c, at)
	case d.Names != nil:
		d.nameWhereFree(c, at, byDegree(d.Graph)[:namedHubs])
	}
}

// nameRing writes the names outward, like spokes.
func (d diagram) nameRing(c draw.Canvas, at func(neuron int) vg.Point) {
	for n, place := range d.places {
		label := d.label
		if label.XAlign, label.Rotation = draw.XLeft, math.Atan(place.y/place.x); place.x < 0 {
			label.XAlign = draw.XRight
		}
		c.FillText(label, at(n).Add(vg.Point{X: vg.Length(place.x), Y: vg.Length(place.y)}.Scale(d.radius()+7)), shorten(d.Name(n)))
	}
}

// nameColumns counts each column, and names as many of the first and the last as there is room for, at even steps.
func (d diagram) nameColumns(c draw.Canvas, at func(neuron int) vg.Point) {
	for k, column := range d.columns {
		label, middle := d.label, (at(column[0]).X+at(column[len(column)-1]).X)/2
		label.XAlign = draw.XCenter
		c.FillText(label, vg.Point{X: middle, Y: c.Max.Y - 6}, fmt.Sprint(len(column), " neurons"))
		isOuter := (k == 0 || k == len(d.columns)-1) && math.Abs(d.places[column[0]].x) == 1
		if !isOuter {
			if len(column) <= namedHubs {
				d.nameWhereFree(c, at, column)
			}
			continue
		}
		aside := vg.Point{X: 7}
		if label.XAlign = draw.XLeft; k == 0 {
			label.XAlign, aside.X = draw.XRight, -7
		}
		for i := 0; i < len(column); i += (len(column) + labeledNeurons - 1) / labeledNeurons {
			c.FillText(label, at(column[i]).Add(aside), shorten(d.Name(column[i])))
		}
	}
}

// namedHubs is the number of neurons that are named amid the lines.
const namedHubs = 20

// nameWhereFree writes each name on a white patch, at the first corner of its neuron where it covers no other name.
func (d diagram) nameWhereFree(c draw.Canvas, at func(neuron int) vg.Point, neurons []int) {
	var taken []vg.Rectangle
	for _, n := range neurons {
		name := shorten(d.Name(n))
		size := vg.Point{X: d.label.Width(name) + 2, Y: nameFont.Size + 1}
		for _, corner := range []vg.Point{{X: 3, Y: 2}, {X: -3 - size.X, Y: 2}, {X: 3, Y: -2 - size.Y}, {X: -3 - size.X, Y: -2 - size.Y}} {
			patch := vg.Rectangle{Min: at(n).Add(corner), Max: at(n).Add(corner).Add(size)}
			if slices.ContainsFunc(taken, func(other vg.Rectangle) bool { return overlap(patch, other) }) {
				continue
			}
			label := d.label
			label.XAlign, taken = draw.XCenter, append(taken, patch)
			rectangle(c, patch.Min, patch.Max, color.NRGBA{255, 255, 255, 215})
			c.FillText(label, patch.Min.Add(size.Scale(0.5)), name)
			break
		}
	}
}

func overlap(a, b vg.Rectangle) bool {
	return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
}

func (d diagram) largestWeight() float64 {
	return slices.Max(append(lists.Map(d.Weights, math.Abs), math.SmallestNonzeroFloat64))
}

// drawEdges draws the strong ones last, wider and less transparent.
func (d diagram) drawEdges(c draw.Canvas, at func(neuron int) vg.Point) {
	edges, largest := d.Wiring.Edges(), d.largestWeight()
	opacities := d.opacities()
	order := lists.Indices(len(edges))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(math.Abs(d.Weight(a)), math.Abs(d.Weight(b))) })
	for _, i := range order {
		share, opacity := 0.0, opacities[edges[i].Target]
		if d.Weights != nil {
			share = math.Abs(d.Weight(i)) / largest
		}
		line := draw.LineStyle{
			Color: signColor(d.Weight(i), opacity+(0.8-opacity)*math.Pow(share, 4)),
			Width: vg.Points(thinnest + (widest-thinnest)*share),
		}
		from, to := at(edges[i].Source), at(edges[i].Target)
		if d.hasArrows() {
			drawArrow(c, line, from, to, d.radius())
		} else {
			c.StrokeLine2(line, from.X, from.Y, to.X, to.Y)
		}
	}
}

// opacities returns that of the edges into each neuron, which is less the more of them share its part of the picture.
func (d diagram) opacities() []float64 {
	parts, reach := d.columns, 3.0
	if parts == nil {
		parts, reach = [][]int{lists.Indices(d.Len())}, 10
	}
	opacities, in := make([]float64, d.Len()), d.Wiring.InDegrees()
	for _, neurons := range parts {
		edges := lists.Sum(neurons, func(n int) float64 { return float64(in[n]) })
		for _, n := range neurons {
			opacities[n] = max(0.02, min(0.8, reach/math.Sqrt(edges)))
		}
	}
	return opacities
}

// The widths of an edge, in points.
const thinnest, widest = 0.4, 2.4

// drawArrow draws a loop as a circle around its neuron.
func drawArrow(c draw.Canvas, line draw.LineStyle, from, to vg.Point, radius vg.Length) {
	if from == to {
		var loop vg.Path
		loop.Move(from.Add(vg.Point{X: 1.7 * radius}))
		loop.Arc(from, 1.7*radius, 0, 2*math.Pi)
		c.SetLineStyle(line)
		c.Stroke(loop)
		return
	}
	along := to.Sub(from)
	along = along.Scale(1 / vg.Length(math.Hypot(float64(along.X), float64(along.Y))))
	aside := vg.Point{X: along.Y, Y: -along.X} // keeps the two directions of a pair apart
	from, tip := from.Add(aside.Scale(1.5)), to.Add(aside.Scale(1.5)).Sub(along.Scale(1.6*radius))
	neck, wing := tip.Sub(along.Scale(5+2*line.Width)), aside.Scale(1.4+line.Width)
	c.StrokeLine2(line, from.X, from.Y, neck.X, neck.Y)
	c.FillPolygon(line.Color, []vg.Point{tip, neck.Add(wing), neck.Sub(wing)})
}

// edgeLegend explains the colors and the widths.
func (d diagram) edgeLegend(unit string) []legendEntry {
	entry := func(name string, sign float64, width vg.Length) legendEntry {
		return lineEntry(name, draw.LineStyle{Color: signColor(sign, 0.8), Width: width})
	}
	if len(d.Weights) == 0 {
		return []legendEntry{entry("edge", 1, 1)}
	}
	var entries []legendEntry
	for _, extreme := range []float64{max(slices.Max(d.Weights), 0), min(slices.Min(d.Weights), 0)} {
		format, width := "positive %s, up to %s", vg.Points(thinnest+(widest-thinnest)*math.Abs(extreme)/d.largestWeight())
		if extreme < 0 {
			format = "negative %s, down to %s"
		}
		if extreme != 0 {
			entries = append(entries, entry(fmt.Sprintf(format, unit, threeDigits(extreme)), extreme, width))
		}
	}
	return entries
}

// threeDigits writes a value without an exponent, unless it is very small or large.
func threeDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it has just been printed
	return fmt.Sprint(rounded)
}
