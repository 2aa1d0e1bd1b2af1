// Package plots draws the pictures of runs, on gonum/plot.
package plots

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/files"
)

// The colors of Okabe and Ito, which color-blind readers can tell apart.
var (
	blue      = color.RGBA{0, 114, 178, 255}
	vermilion = color.RGBA{213, 94, 0, 255}
	green     = color.RGBA{0, 158, 115, 255}
	palette   = []color.Color{blue, vermilion, green, color.RGBA{204, 121, 167, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{86, 180, 233, 255}}
)

// A series is one line of a chart.
type series struct {
	name   string
	points plotter.XYs
}

func (s *series) add(x int, y float64) { s.addXY(float64(x), y) }
func (s *series) addXY(x, y float64)   { s.points = append(s.points, plotter.XY{X: x, Y: y}) }

func newPlot(title, xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, xLabel, yLabel
	p.X.Tick.Marker, p.Y.Tick.Marker = roundTicks{}, roundTicks{}
	p.Title.Padding = vg.Points(6)
	return p
}

// chart draws the series that have points, over an axis that counts something.
func chart(title, xLabel, yLabel string, all ...series) (*plot.Plot, error) {
	p := newPlot(title, xLabel, yLabel)
	p.X.Tick.Marker = roundTicks{least: 1}
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{230}, color.Gray{230}
	p.Add(grid)
	for i, s := range all {
		if len(s.points) == 0 {
			continue
		}
		line, dots, err := plotter.NewLinePoints(s.points)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", title, err)
		}
		line.Color, line.Width = palette[i%len(palette)], vg.Points(1.3)
		dots.Color, dots.Shape, dots.Radius = line.Color, draw.CircleGlyph{}, vg.Points(2)
		if p.Add(line); len(s.points) <= 40 {
			p.Add(dots)
		}
		if s.name != "" {
			p.Legend.Add(s.name, line)
		}
	}
	margin := 0.04 * (p.Y.Max - p.Y.Min)
	if !math.IsInf(margin, 0) {
		p.Y.Min, p.Y.Max = p.Y.Min-margin, p.Y.Max+margin
	}
	return p, nil
}

// roundTicks marks an axis at multiples of 1, 2 or 5 times a power of ten.
type roundTicks struct {
	least float64 // the smallest step
}

func (r roundTicks) Ticks(low, high float64) []plot.Tick {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/6)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 7 {
			step *= factor
		}
	}
	step = max(step, r.least)
	var ticks []plot.Tick
	for i := math.Ceil(low / step); i*step <= high && len(ticks) < 20; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step+0, 'g', 8, 64)})
	}
	return ticks
}

// save draws panels side by side, each of the given size in inches, into a PNG
// or SVG file.
func save(path string, width, height float64, panels ...*plot.Plot) error {
	return saveGrid(path, width, height, len(panels), panels...)
}

// saveGrid is save with a limit on the panels in a row.
func saveGrid(path string, width, height float64, columns int, panels ...*plot.Plot) error {
	columns = min(columns, len(panels))
	rows := (len(panels) + columns - 1) / columns
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if format != "png" && format != "svg" {
		return fmt.Errorf("%s: the picture's name ends in %q, want .png or .svg", path, filepath.Ext(path))
	}
	canvas, err := draw.NewFormattedCanvas(vg.Length(width*float64(columns))*vg.Inch, vg.Length(height*float64(rows))*vg.Inch, format)
	if err != nil {
		return err
	}
	const pad = 12
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	tiles := draw.Tiles{Rows: rows, Cols: columns, PadX: 2 * pad, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, p := range panels {
		p.Draw(tiles.At(whole, i%columns, i/columns))
	}
	return files.ReplaceWith(path, func(w io.Writer) error {
		_, err := canvas.WriteTo(w)
		return err
	})
}
