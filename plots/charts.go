package plots

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Chart is one panel of lines.
type Chart struct {
	Title, XLabel, YLabel string
	// LogX and LogY leave out what is not above zero on that axis.
	LogX, LogY bool
	// Scatter draws points without lines between them.
	Scatter bool
	// Categories, if not nil, name the places 0, 1, … of the x axis. Each series is then points with error bars.
	Categories []string
	// Shared gives all charts of a figure that have it one y axis.
	Shared bool
	// The y axis starts no lower than Floor, and no band reaches above Ceiling, unless they are 0.
	Floor, Ceiling float64
	// Stretch makes the y axis logarithmic in the distance from Ceiling.
	Stretch bool
	// Styles has, for some names, the number of the color and shape that their series get.
	Styles map[string]int
	Series []Series
}

// mostDots is the number of points up to which a line shows each.
const mostDots = 15

// A Series is one line of a [Chart].
type Series struct {
	Name string
	X, Y []float64
	// Spread, if not nil, is the half height of a band around the line.
	Spread []float64
	// Failed has the places on the x axis at which the chart's foot says that runs failed.
	Failed []float64
	// Level draws the first Y as a gray line across the chart.
	Level bool
	// Faint draws a thin gray line behind the others, without a name or a band.
	Faint bool
}

func (s *Series) add(x, y float64) { s.X, s.Y = append(s.X, x), append(s.Y, y) }

// lines returns a panel of its own, with a legend of the named series inside.
func lines(title, xLabel, yLabel string, all ...Series) *plot.Plot {
	p := Chart{Title: title, XLabel: xLabel, YLabel: yLabel, Series: all}.panel(lists.Indices(len(all)))
	for i, s := range all {
		if s.Name != "" && s.X != nil {
			p.Legend.Add(s.Name, &plotter.Line{LineStyle: lineStyle(i)})
		}
	}
	return p
}

// Charts draws panels into a PNG, SVG or PDF file, up to three in a row. Series of one
// name look alike in all of them, and share a legend below.
func Charts(path string, charts ...Chart) error {
	var names, levels []string
	var panels []*plot.Plot
	var faint, cut bool
	styleOf := func(name string) int {
		if style, ok := charts[0].Styles[name]; ok {
			return style
		}
		return slices.Index(names, name)
	}
	for _, c := range charts {
		var styles []int
		for _, s := range c.Series {
			if len(s.Y) != len(s.X) || s.Spread != nil && len(s.Spread) != len(s.X) {
				return fmt.Errorf("%s: chart %q: series %q has %d x, %d y and %d spreads, want as many of each",
					path, c.Title, s.Name, len(s.X), len(s.Y), len(s.Spread))
			}
			if s.Level && !slices.Contains(levels, s.Name) {
				levels = append(levels, s.Name)
			} else if !s.Level && !s.Faint && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
			styles = append(styles, styleOf(s.Name))
			faint = faint || s.Faint && c.Categories == nil
			cut = cut || c.Floor != 0 && !s.Faint && slices.ContainsFunc(s.Y, func(y float64) bool { return y < c.Floor })
		}
		panels = append(panels, c.panel(styles))
	}
	if len(panels) == 0 {
		return errors.New("there is no chart to draw")
	}
	shareAxes(charts, panels)
	figure := figure{width: 4.6, height: 3.6, columns: 3, panels: panels}
	if len(panels) <= 2 {
		figure.width, figure.height = 7.6-0.6*float64(len(panels)), 4.4
	} else if len(panels) == 4 {
		figure.columns = 2
	}
	for _, name := range names {
		if i := styleOf(name); name != "" {
			thumbs := []plot.Thumbnailer{&plotter.Line{LineStyle: lineStyle(i)}, &plotter.Scatter{GlyphStyle: dotStyle(i)}}
			figure.legend = append(figure.legend, legendEntry{name, thumbs})
		}
	}
	for _, name := range levels {
		figure.legend = append(figure.legend, lineEntry(name, levelStyle))
	}
	if faint {
		figure.legend = append(figure.legend, lineEntry("the others", faintStyle))
	}
	if cut {
		mark := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: color.Gray{90}, Radius: 2.5, Shape: downGlyph{}}}
		figure.legend = append(figure.legend, legendEntry{"below the axis", []plot.Thumbnailer{mark}})
	}
	return figure.save(path)
}

var faintStyle = draw.LineStyle{Color: color.Gray{205}, Width: 0.7}

func shareAxes(charts []Chart, panels []*plot.Plot) {
	low, high := math.Inf(1), math.Inf(-1)
	for i, c := range charts {
		if c.Shared {
			low, high = min(low, panels[i].Y.Min), max(high, panels[i].Y.Max)
		}
	}
	for i, c := range charts {
		if c.Shared {
			panels[i].Y.Min, panels[i].Y.Max = low, high
		}
	}
}

// panel draws each series in the style of the given number.
func (c Chart) panel(styles []int) *plot.Plot {
	p, whole := newChart(c.Title, c.XLabel, c.YLabel), true
	var lines []plot.Plotter
	failures := 0
	for k, s := range c.Series {
		if s.Level {
			addLevel(p, s.Y[0])
			continue
		}
		if !s.Faint && s.Failed != nil {
			lines = append(lines, markFailed(p, s.Failed, styles[k], failures))
			failures++
		}
		points, band := c.points(s)
		if len(points) == 0 {
			continue
		}
		if s.Faint && c.Categories != nil {
			continue
		}
		if s.Faint {
			p.Add(&plotter.Line{XYs: points, LineStyle: faintStyle})
			continue
		}
		i := styles[k]
		if c.Categories != nil {
			lines = append(lines, bars(points, band, 0.6*((float64(k)+0.5)/float64(len(c.Series))-0.5), i)...)
			if c.Floor != 0 {
				lines = append(lines, markBelow(points, c.Floor, i))
			}
			continue
		} else if len(points) == 1 { // which has no room for a band
			lines = append(lines, bars(points, band, 0, i)...)
		}
		if r, g, b, _ := lineStyle(i).Color.RGBA(); s.Spread != nil {
			shade := color.NRGBA{uint8(r >> 8), uint8(g >> 8), uint8(b >> 8), 45}
			p.Add(&plotter.Polygon{XYs: []plotter.XYs{band}, Color: shade, LineStyle: draw.LineStyle{Color: shade, Width: 0.5}})
		}
		if !c.Scatter {
			lines = append(lines, &plotter.Line{XYs: points, LineStyle: lineStyle(i)})
		}
		if c.Floor != 0 {
			lines = append(lines, markBelow(points, c.Floor, i))
		}
		if c.Scatter || len(points) <= mostDots {
			lines = append(lines, &plotter.Scatter{XYs: points, GlyphStyle: dotStyle(i)})
		}
		whole = whole && !slices.ContainsFunc(s.X, func(x float64) bool { return x != math.Round(x) })
	}
	p.Add(lines...)
	if len(lines) == 0 {
		return p
	}
	if !whole {
		p.X.Tick.Marker = roundTicks{}
	}
	if c.Floor != 0 && c.Floor < p.Y.Max {
		p.Y.Min = max(p.Y.Min, c.Floor)
	}
	fitAxis(&p.X, c.LogX, 0.01)
	foot := 0.05 * float64(failures)
	if c.Stretch {
		stretchAxis(&p.Y, c.Ceiling, foot)
	} else {
		if !c.LogY {
			p.Y.Min -= foot * (p.Y.Max - p.Y.Min)
		}
		fitAxis(&p.Y, c.LogY, 0.04)
	}
	if ticks := ticksAt(c.Series); c.LogX && ticks != nil {
		p.X.Tick.Marker = ticks
	}
	if c.Categories != nil {
		p.X.Min, p.X.Max, p.X.Tick.Label.Rotation, p.X.Tick.Label.XAlign = -0.5, float64(len(c.Categories))-0.5, math.Pi/6, draw.XRight
		p.X.Tick.Marker = plot.ConstantTicks(lists.Map(lists.Indices(len(c.Categories)), func(i int) plot.Tick {
			return plot.Tick{Value: float64(i), Label: plain(c.Categories[i])}
		}))
	}
	return p
}

// bars returns points, moved to the side, and a bar for the height of their band.
func bars(points, band plotter.XYs, shift float64, style int) (all []plot.Plotter) {
	for i := range points {
		if points[i].X += shift; band != nil {
			ends := plotter.XYs{{X: points[i].X, Y: band[i].Y}, {X: points[i].X, Y: band[len(band)-1-i].Y}}
			all = append(all, &plotter.Line{XYs: ends, LineStyle: lineStyle(style)})
		}
	}
	return append(all, &plotter.Scatter{XYs: points, GlyphStyle: dotStyle(style)})
}

// points returns the points of a series that can be drawn, and the outline of its band.
func (c Chart) points(s Series) (points, band plotter.XYs) {
	for i, x := range s.X {
		y := s.Y[i]
		if c.LogX && x <= 0 || c.LogY && y <= 0 || math.IsNaN(x+y) || math.IsInf(x+y, 0) {
			continue
		}
		points = append(points, plotter.XY{X: x, Y: y})
		if s.Spread != nil {
			low, high := y-s.Spread[i], min(y+s.Spread[i], cmp.Or(c.Ceiling, math.Inf(1)))
			if c.LogY {
				low = max(low, y/10)
			}
			band = slices.Insert(band, len(band)/2, plotter.XY{X: x, Y: high}, plotter.XY{X: x, Y: low})
		}
	}
	return points, band
}
