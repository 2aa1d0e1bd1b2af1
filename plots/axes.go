package plots

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/lists"
)

// fitAxis adds a margin to an axis, and makes it logarithmic if that is wanted.
func fitAxis(a *plot.Axis, log bool, margin float64) {
	if !log {
		pad := margin * (a.Max - a.Min)
		a.Min, a.Max = a.Min-pad, a.Max+pad
		return
	}
	pad := max(1.1, math.Pow(a.Max/a.Min, margin))
	a.Min, a.Max, a.Scale, a.Tick.Marker = a.Min/pad, a.Max*pad, plot.LogScale{}, logTicks{}
}

// A stretched axis is logarithmic in the distance from a ceiling, or rather from a little above it.
type stretched struct{ ceiling float64 }

func (s stretched) distance(y float64) float64 { return max(1.002*s.ceiling-y, s.ceiling/1e4) }

func (s stretched) Normalize(low, high, y float64) float64 {
	return math.Log(s.distance(low)/s.distance(y)) / math.Log(s.distance(low)/s.distance(high))
}

func (s stretched) Ticks(low, high float64) (ticks []plot.Tick) {
	for _, percent := range []float64{0, 25, 50, 70, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.8, 100} {
		if value := percent * s.ceiling / 100; low <= value && value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 4, 64)})
		}
	}
	return orRound(ticks, low, high)
}

// orRound returns round ticks in place of too few to read a value by, as a short axis has.
func orRound(ticks []plot.Tick, low, high float64) []plot.Tick {
	if len(ticks) < 3 {
		return roundTicks{}.Ticks(low, high)
	}
	return ticks
}

// stretchAxis makes an axis stretched, with a margin, and a further share of its length free at the foot.
func stretchAxis(a *plot.Axis, ceiling, foot float64) {
	const margin = 1.12
	s := stretched{ceiling}
	below := margin * math.Pow(s.distance(a.Min)/s.distance(a.Max), foot)
	a.Min, a.Max = a.Min-(below-1)*s.distance(a.Min), a.Max+(1-1/margin)*s.distance(a.Max)
	a.Scale, a.Tick.Marker = s, s
}

// logTicks marks some powers of ten and, on a short axis, 2 and 5 times those.
type logTicks struct{}

func (logTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	const most = 7
	step := math.Ceil(math.Log10(high/low) / most)
	for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power += step {
		for _, digit := range []float64{1, 2, 5} {
			value := digit * math.Pow(10, power)
			if value >= low && value <= high && (digit == 1 || high/low < 300) {
				format := byte('f')
				if power < -3 || power > 5 {
					format = 'e'
				}
				ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, format, -1, 32)})
			}
		}
	}
	return orRound(ticks, low, high)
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

// ticksAt marks the places where a chart on a logarithmic axis has points, if those are few. Otherwise it returns nil.
func ticksAt(all []Series) (ticks plot.ConstantTicks) {
	const most, closest = 8, 1.2
	places := lists.Flat(lists.Filter(all, func(s Series) bool { return !s.Level }), func(s Series) []float64 { return slices.Concat(s.X, s.Failed) })
	for _, x := range slices.Backward(slices.Sorted(slices.Values(places))) {
		if x > 0 && (ticks == nil || ticks[len(ticks)-1].Value > closest*x) {
			rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64) // it has just been printed
			ticks = append(ticks, plot.Tick{Value: x, Label: strconv.FormatFloat(rounded, 'f', -1, 64)})
		}
	}
	if len(ticks) > most {
		return nil
	}
	return ticks
}

// markFailed writes "failed" at the foot of a panel for each of some places, in some line from below. It makes room along the x axis.
func markFailed(p *plot.Plot, places []float64, style, line int) plot.Plotter {
	places = lists.Filter(places, func(x float64) bool { return !math.IsNaN(x) })
	for _, x := range places {
		p.X.Min, p.X.Max = min(p.X.Min, x), max(p.X.Max, x)
	}
	text := p.X.Tick.Label
	text.Color, text.YAlign = lineStyle(style).Color, draw.YBottom
	return painter(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, x := range places {
			c.FillText(text, vg.Point{X: at(x, p.Y.Max).X, Y: c.Min.Y + vg.Length(line)*text.Font.Size}, "failed")
		}
	})
}

// A downGlyph is a triangle that points down, at a value below the axis.
type downGlyph struct{}

func (downGlyph) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	r := 1.4 * style.Radius
	c.FillPolygon(style.Color, []vg.Point{at.Add(vg.Point{Y: -r}), at.Add(vg.Point{X: r, Y: r}), at.Add(vg.Point{X: -r, Y: r})})
}

// markBelow draws a triangle on the axis for each of a few points that lie below it, or for the last of many.
func markBelow(points plotter.XYs, floor float64, style int) plot.Plotter {
	if len(points) > mostDots {
		points = points[len(points)-1:]
	}
	return painter(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, p := range lists.Filter(points, func(p plotter.XY) bool { return p.Y < floor }) {
			downGlyph{}.DrawGlyph(&c, dotStyle(style), vg.Point{X: at(p.X, p.Y).X, Y: c.Min.Y + 4 + 2*vg.Length(style)})
		}
	})
}
