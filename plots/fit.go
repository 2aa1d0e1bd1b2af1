package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Fit is a model's traces beside the recorded ones, over some steps.
type Fit struct {
	Neurons []FittedNeuron
	Stimuli []Stimulus
	// Breaks has the steps, from 0, at which another trial starts.
	Breaks []int
}

// A FittedNeuron has a value of the data, or NaN, and one of the model for each step. Its correlation may be that of more steps.
type FittedNeuron struct {
	Name        string
	Data, Model []float32
	Correlation float64
	// HeldOut says that the model has not learned from it, and so does not know its units.
	HeldOut bool
}

var (
	dataLine    = draw.LineStyle{Color: color.Gray{150}, Width: 0.7}
	learnedLine = draw.LineStyle{Color: blue, Width: 1}
	heldOutLine = draw.LineStyle{Color: vermilion, Width: 1}
)

// Save draws the traces of some neurons, at even ranks from the best fit to the worst, and the correlations of all.
func (f Fit) Save(path string) error {
	ranked := slices.SortedStableFunc(slices.Values(f.Neurons), func(a, b FittedNeuron) int { return cmp.Compare(b.Correlation, a.Correlation) })
	learned := lists.Filter(ranked, func(n FittedNeuron) bool { return !n.HeldOut })
	heldOut := lists.Filter(ranked, func(n FittedNeuron) bool { return n.HeldOut })
	s := stack{title: "The first test traces", stimuli: f.Stimuli, breaks: f.Breaks}
	below := evenly(heldOut, mostTraces/3)
	for _, n := range slices.Concat(evenly(learned, 2*mostTraces/3-len(below)), below) {
		s.traces, s.steps = append(s.traces, n.trace()), len(n.Data)
	}
	if len(s.traces) < len(ranked) {
		s.title = fmt.Sprintf("The first test traces of %d of the %d neurons, at even ranks of their fit", len(s.traces), len(ranked))
	}
	legend := []legendEntry{lineEntry("recorded", dataLine), lineEntry("model", learnedLine)}
	if heldOut != nil {
		legend = append(legend, lineEntry("model of a held-out neuron, scaled to the data", heldOutLine))
	}
	panels := []*plot.Plot{s.panel(), correlationPanel(learned, heldOut)}
	return figure{width: 7.5, height: panelInches, columns: 2, panels: panels, legend: append(legend, s.legend()...)}.save(path)
}

// evenly returns at most so many of the neurons that have data in the steps that are drawn.
func evenly(ranked []FittedNeuron, most int) []FittedNeuron {
	ranked = lists.Filter(ranked, func(n FittedNeuron) bool { return slices.ContainsFunc(n.Data, isKnown) })
	if len(ranked) <= most {
		return ranked
	}
	return lists.Map(lists.Indices(most), func(i int) FittedNeuron { return ranked[i*(len(ranked)-1)/(most-1)] })
}

func (n FittedNeuron) trace() trace {
	model := line{n.Model, learnedLine}
	if n.HeldOut {
		known := lists.Marked(lists.Map(n.Data, isKnown))
		moments := func(values []float32) (mean, deviation float64) {
			return stat.PopMeanStdDev(lists.Map(known, func(i int) float64 { return float64(values[i]) }), nil)
		}
		have, spread := moments(n.Model)
		want, wanted := moments(n.Data)
		model = line{lists.Map(n.Model, func(v float32) float32 { return float32(want + (float64(v)-have)*wanted/cmp.Or(spread, 1)) }), heldOutLine}
	}
	return trace{n.Name, fmt.Sprintf("r = %.2f", n.Correlation), []line{{n.Data, dataLine}, model}}
}

// correlationPanel draws the cumulative distribution for each kind of neuron. Both lists descend.
func correlationPanel(learned, heldOut []FittedNeuron) *plot.Plot {
	p := newChart("", "correlation of model and data, in all test trials", "share of the neurons with at most that")
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max, p.X.Tick.Marker = 0, 1, 0, 1, roundTicks{}
	p.Title.Text = fmt.Sprintf("%d neurons that the model learned from", len(learned))
	if heldOut != nil {
		p.Title.Text += fmt.Sprintf(", and %d held out", len(heldOut))
	}
	add := func(neurons []FittedNeuron, style draw.LineStyle) {
		var steps plotter.XYs
		for i, n := range neurons {
			share := 1 - float64(i)/float64(len(neurons))
			steps = append(steps, plotter.XY{X: n.Correlation, Y: share}, plotter.XY{X: n.Correlation, Y: share - 1/float64(len(neurons))})
		}
		if style.Width = 1.5; steps != nil {
			p.Add(&plotter.Line{XYs: steps, LineStyle: style})
		}
	}
	add(learned, learnedLine)
	add(heldOut, heldOutLine)
	return p
}
