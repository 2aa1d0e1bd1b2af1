package experiment

import (
	"context"
	"fmt"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
)

// FitFile is the picture that a run on a recording leaves in its folder.
const FitFile = "fit.png"

// DrawFit draws a network's traces over the first of a set's, beside the correlations of a report on all of it.
func DrawFit(ctx context.Context, path string, net *layers.Network, set *samples.Set, report evaluation.Report) error {
	const mostSteps = 300
	var fit plots.Fit
	var shown []int
	for steps := 0; steps < mostSteps && len(shown) < set.Len(); {
		next := set.Extent(len(shown))
		if steps > 0 && set.SeriesOf(len(shown)) != set.SeriesOf(len(shown)-1) {
			fit.Breaks = append(fit.Breaks, steps)
		}
		shown, steps = append(shown, len(shown)), steps+next.Steps-next.Unscored
	}
	first, err := set.Subset(shown)
	if err != nil {
		return err
	}
	outputs, err := net.PredictSet(ctx, first)
	if err != nil {
		return err
	}
	steps := lists.Indices(min(len(outputs), 2*mostSteps))
	targets, correlations := lists.Map(steps, first.Scored().AllTargets), map[string]*float64{}
	for _, t := range report.Targets {
		correlations[t.Name] = t.Correlation
	}
	for k, c := range net.Info.Schema.Targets {
		if r := correlations[c.Name]; r != nil {
			fit.Neurons = append(fit.Neurons, plots.FittedNeuron{
				Name: c.Name, HeldOut: c.HeldOut, Correlation: *r, Data: columnOf(targets, k), Model: columnOf(outputs[:len(steps)], k),
			})
		}
	}
	if !net.Info.Schema.Time.IsForecast() {
		fit.Stimuli = stimuliOf(net, lists.Map(steps, first.Scored().Sample))
	}
	return fit.Save(path)
}

func columnOf(rows [][]float32, k int) []float32 {
	return lists.Map(rows, func(row []float32) float32 { return row[k] })
}

// stimuliOf returns the channels of some steps of a network's input.
func stimuliOf(net *layers.Network, steps [][]float32) (stimuli []plots.Stimulus) {
	names, _ := net.Info.Names()
	for k := 0; len(steps) > 0 && k < len(steps[0]); k++ {
		s := plots.Stimulus{Name: fmt.Sprint("channel ", k+1), Amounts: columnOf(steps, k)}
		if len(names) == len(steps[0]) {
			s.Name = names[k]
		}
		stimuli = append(stimuli, s)
	}
	return stimuli
}
