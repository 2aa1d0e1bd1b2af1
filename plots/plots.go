// Package plots draws the pictures of runs, on gonum/plot.
package plots

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The colors of Okabe and Ito, which color-blind readers can tell apart.
var (
	blue      = color.RGBA{0, 114, 178, 255}
	vermilion = color.RGBA{213, 94, 0, 255}
	green     = color.RGBA{0, 158, 115, 255}
	palette   = []color.Color{blue, vermilion, green, color.RGBA{204, 121, 167, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{86, 180, 233, 255}}
)

// lineColors puts off the palette's orange, which in a thin line looks like vermilion.
var lineColors = []color.Color{
	blue, vermilion, green, palette[3], color.RGBA{70, 30, 130, 255}, palette[5],
	color.Black, palette[4], color.RGBA{130, 80, 50, 255}, color.RGBA{150, 170, 20, 255}, color.RGBA{170, 10, 50, 255},
}

// lineStyle tells series apart by color and, after the first six, by dashes too.
func lineStyle(i int) draw.LineStyle {
	dashes := [][]vg.Length{nil, {5, 2}, {1.5, 2}, {6, 2, 1.5, 2}}
	return draw.LineStyle{Color: lineColors[i%len(lineColors)], Width: 1.3, Dashes: dashes[i/len(palette)%len(dashes)]}
}

// dotStyle tells them apart by shape too, for a print in gray.
func dotStyle(i int) draw.GlyphStyle {
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{}, draw.CrossGlyph{}, draw.SquareGlyph{}}
	return draw.GlyphStyle{Color: lineStyle(i).Color, Radius: 2.5, Shape: shapes[i%len(shapes)]}
}

func newPlot(title, xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = plain(title), xLabel, yLabel
	p.X.Tick.Marker, p.Y.Tick.Marker = roundTicks{}, roundTicks{}
	p.Title.Padding = vg.Points(6)
	return p
}

// newChart returns a plot with a grid, over an axis that counts something.
func newChart(title, xLabel, yLabel string) *plot.Plot {
	p := newPlot(title, xLabel, yLabel)
	p.X.Tick.Marker = roundTicks{least: 1}
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{230}, color.Gray{230}
	p.Add(grid)
	return p
}
