package plots

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"

	"github.com/coppice-ml/coppice/internal/lists"
)

// mostTraces fit into a stack.
const mostTraces = 24

// Recording draws the rates of some neurons after each step, by group, as lines below the bars of any stimuli.
// Of many neurons it draws those that vary most, beside a map of all. Groups may be nil.
func Recording(path string, rates [][]float32, names, groups []string, stimuli ...Stimulus) error {
	if len(rates) == 0 || len(names) == 0 {
		return errors.New("the recording has no step or no neuron, want some of each")
	}
	l := newLineup(names, groups)
	traces := lists.Map(l.order, func(n int) trace {
		values := lists.Map(rates, func(row []float32) float32 { return row[n] })
		t := trace{name: names[n], lines: []line{{values, draw.LineStyle{Color: blue, Width: 1}}}}
		if l.groups != nil && len(names) > mostTraces {
			t.name = cutTo(groups[n], longestName/2) + " " + t.name
		}
		low, high := t.span()
		t.remark = fmt.Sprintf("%.2g to %.2g", low, high)
		return t
	})
	s := stack{title: "Rates, each on a scale of its own", traces: traces, stimuli: stimuli, steps: len(rates)}
	if len(traces) <= mostTraces {
		height := 1.5 + (panelInches-1.5)*float64(len(traces)+min(len(stimuli), namedStimuli)/2)/mostTraces
		return figure{width: 9, height: height, columns: 1, panels: []*plot.Plot{s.panel()}, legend: s.legend()}.save(path)
	}
	widths := lists.Map(traces, func(t trace) float64 { low, high := t.span(); return high - low })
	s.traces = lists.Pick(traces, widestOfEach(widths, l.bounds()))
	s.title = fmt.Sprintf("The %d neurons whose rates vary most, each on a scale of its own", mostTraces)
	if l.groups != nil {
		s.title = fmt.Sprintf("%d neurons that vary most in their groups, each on a scale of its own", mostTraces)
	}
	return figure{width: 8, height: panelInches, columns: 2, panels: []*plot.Plot{s.panel(), ratesPanel(l, rates)}, legend: s.legend()}.save(path)
}

// widestOfEach chooses the traces that are drawn: the widest of each group between some bounds, then the next, and so on.
func widestOfEach(widths []float64, bounds []int) []int {
	byWidth := slices.SortedStableFunc(slices.Values(lists.Indices(len(widths))), func(a, b int) int { return cmp.Compare(widths[b], widths[a]) })
	ranks, counts := make([]int, len(widths)), make([]int, len(bounds)+1)
	for _, i := range byWidth {
		group := sort.SearchInts(bounds, i+1)
		ranks[i] = counts[group]
		counts[group]++
	}
	slices.SortStableFunc(byWidth, func(a, b int) int { return ranks[a] - ranks[b] })
	return slices.Sorted(slices.Values(byWidth[:mostTraces]))
}

func ratesPanel(l lineup, rates [][]float32) *plot.Plot {
	steps, neurons := len(rates), len(l.names)
	m := heatMap{
		across: min(steps, 2*maxBins), down: min(neurons, 2*maxBins), columns: float64(steps), rows: float64(neurons), left: 1, unit: "rate",
	}
	m.values = make([]float64, m.across*m.down)
	for step, row := range rates {
		for n, rate := range row { // a bin shows its largest
			if bin := &m.values[l.place[n]*m.down/neurons*m.across+step*m.across/steps]; math.Abs(float64(rate)) > math.Abs(*bin) {
				*bin = float64(rate)
			}
		}
	}
	if m.across < steps || m.down < neurons {
		m.unit = "largest\nrate"
	}
	p := newPlot(fmt.Sprintf("All %d neurons", neurons), "step", "neuron")
	l.label(&p.Y)
	p.X.Tick.Marker = plot.ConstantTicks(roundTicks{least: 1}.Ticks(1, float64(max(steps, 2))))
	m.addTo(p, l.bounds(), nil)
	return p
}
