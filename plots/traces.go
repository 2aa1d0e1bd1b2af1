package plots

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Stimulus has an amount for each step, which is 0 while it is off.
type Stimulus struct {
	Name    string
	Amounts []float32
	// Silences says that the neurons are held at zero instead.
	Silences bool
}

// A trace is a row of a stack: some lines on one scale, between a name and a remark.
type trace struct {
	name, remark string
	lines        []line
}

// A line has a value for each step, or NaN.
type line struct {
	values []float32
	style  draw.LineStyle
}

// A stack is traces above one another, below the bars of any stimuli.
type stack struct {
	title   string
	traces  []trace
	stimuli []Stimulus
	steps   int
	// breaks has the steps, from 0, at which another trial starts.
	breaks []int
}

const (
	// Up to namedStimuli have a row with a name each. More share as much room.
	namedStimuli = 8
	barHeight    = 0.5 // of a row, beside a trace's
)

var silenced = color.RGBA{90, 90, 90, 255}

func (s stack) panel() *plot.Plot {
	p := newPlot(s.title, "step", "")
	rows := min(len(s.stimuli), namedStimuli)
	top, last := -0.5-barHeight*float64(rows)-0.2, float64(max(s.steps, 2))
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0.5, 0.5+1.16*last, top, float64(len(s.traces))-0.4
	p.X.Tick.Marker, p.X.Width = plot.ConstantTicks(roundTicks{least: 1}.Ticks(1, last)), 0
	p.Y.Scale, p.Y.Width, p.Y.Tick.Length = plot.InvertedScale{Normalizer: plot.LinearScale{}}, 0, 0
	var ticks plot.ConstantTicks
	for i, t := range s.traces {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: shorten(t.name)})
	}
	height := barHeight * float64(rows) / float64(max(len(s.stimuli), 1))
	for i, stimulus := range s.stimuli {
		if len(s.stimuli) <= namedStimuli {
			ticks = append(ticks, plot.Tick{Value: top + height*(float64(i)+0.5), Label: shorten(stimulus.Name)})
		} else if i == len(s.stimuli)/2 {
			ticks = append(ticks, plot.Tick{Value: top + height*float64(i), Label: fmt.Sprint(len(s.stimuli), " stimuli")})
		}
	}
	p.Y.Tick.Marker, p.Y.Tick.Label.Font = ticks, nameFont
	remark := p.Y.Tick.Label
	remark.XAlign, remark.YAlign = draw.XLeft, draw.YCenter
	p.Add(painter(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		c.StrokeLines(p.X.Tick.LineStyle, []vg.Point{at(0.5, p.Y.Max), at(last+0.5, p.Y.Max)})
		for _, step := range s.breaks {
			c.StrokeLines(draw.LineStyle{Color: color.Gray{170}, Width: 0.5, Dashes: []vg.Length{2, 2}},
				[]vg.Point{at(float64(step)+0.5, top), at(float64(step)+0.5, p.Y.Max)})
		}
		for i, stimulus := range s.stimuli {
			stimulus.draw(c, func(x, share float64) vg.Point { return at(x, top+height*(float64(i)+0.1+0.8*share)) })
		}
		for i, t := range s.traces {
			t.draw(c, s.breaks, func(x, share float64) vg.Point { return at(x, float64(i)+0.44-0.88*share) })
			c.FillText(remark, at(last+0.5, float64(i)).Add(vg.Point{X: 6}), t.remark)
		}
	}))
	return p
}

// legend returns the entries for the kinds of bar that the stack has.
func (s stack) legend() (entries []legendEntry) {
	add := func(name string, shade color.Color, has func(Stimulus) bool) {
		if slices.ContainsFunc(s.stimuli, has) {
			entries = append(entries, lineEntry(name, draw.LineStyle{Color: shade, Width: 6}))
		}
	}
	add("stimulus, paler if weaker", green, func(s Stimulus) bool { return !s.Silences && slices.Max(s.Amounts) > 0 })
	add("negative stimulus", palette[3], func(s Stimulus) bool { return !s.Silences && slices.Min(s.Amounts) < 0 })
	add("silenced", silenced, func(s Stimulus) bool { return s.Silences })
	return entries
}

// draw paints a bar for each run of equal amounts.
func (s Stimulus) draw(c draw.Canvas, at func(x, share float64) vg.Point) {
	largest := float64(max(slices.Max(s.Amounts), -slices.Min(s.Amounts)))
	for from, to := 0, 0; from < len(s.Amounts); from = to {
		amount := s.Amounts[from]
		for to++; to < len(s.Amounts) && s.Amounts[to] == amount; {
			to++
		}
		full := color.Color(green)
		if s.Silences {
			full = silenced
		} else if amount < 0 {
			full = palette[3]
		}
		if amount != 0 {
			rectangle(c, at(float64(from)+0.5, 0), at(float64(to)+0.5, 1), paler(full, 0.15+0.85*math.Abs(float64(amount))/largest))
		}
	}
}

// paler mixes a share of a color with white.
func paler(full color.Color, share float64) color.Color {
	r, g, b, _ := full.RGBA()
	mix := func(part uint32) uint8 { return uint8(255 - share*float64(255-part>>8)) }
	return color.RGBA{mix(r), mix(g), mix(b), 255}
}

func isKnown(value float32) bool { return !math.IsNaN(float64(value)) }

// span returns the lowest and the highest of a trace's values.
func (t trace) span() (low, high float64) {
	known := lists.Filter(lists.Flat(t.lines, func(l line) []float32 { return l.values }), isKnown)
	if known == nil {
		return 0, 0
	}
	return float64(slices.Min(known)), float64(slices.Max(known))
}

// draw lifts the pen at each break and missing value.
func (t trace) draw(c draw.Canvas, breaks []int, at func(x, share float64) vg.Point) {
	low, high := t.span()
	if low == high {
		low, high = low-1, high+1
	}
	for _, l := range t.lines {
		strokes := [][]vg.Point{nil}
		for step, value := range l.values {
			if !isKnown(value) || slices.Contains(breaks, step) {
				strokes = append(strokes, nil)
			}
			if last := &strokes[len(strokes)-1]; isKnown(value) {
				*last = append(*last, at(float64(step+1), (float64(value)-low)/(high-low)))
			}
		}
		for _, stroke := range strokes {
			if len(stroke) == 1 {
				c.DrawGlyph(draw.GlyphStyle{Color: l.style.Color, Radius: 0.8, Shape: draw.CircleGlyph{}}, stroke[0])
			} else {
				c.StrokeLines(l.style, stroke)
			}
		}
	}
}
