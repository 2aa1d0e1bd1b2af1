package report

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/plots"
)

// The measures of an evolution, all of the last generation's best agent.
var (
	validationScore = measure{"validation_distance", "Validation score", 1, 1, false}
	trainingScore   = measure{"train_distance", "Training score", 1, 1, false}
	scoreGap        = measure{"generalization_gap", "Training less validation", 1, 1, true}
	optimum         = measure{"validation_optimum", "Optimum on validation", 1, 1, false}
	sparsity        = measure{"sparsity", "Sparsity", 1, 2, false}
	essentialEdges  = measure{"essential_edges", "Essential edges", 1, 0, true}
	inhibitory      = measure{"inhibitory_share", "Inhibitory, %", 100, 0, false}
)

// curvePoints bounds the points of one evolution's curve.
const curvePoints = 200

func (r *run) readEvolution(dir string) error {
	var result experiment.EvoResult
	var history []evo.Generation
	if err := errors.Join(readResult(dir, &result), files.ReadJSON(filepath.Join(dir, runs.HistoryFile), &history)); err != nil {
		return err
	}
	r.values = map[string]float64{
		validationScore.name: result.ValidationDistance,
		trainingScore.name:   result.TrainDistance,
		scoreGap.name:        result.TrainDistance - result.ValidationDistance,
		sparsity.name:        result.Sparsity,
		edges.name:           float64(result.Edges),
		inhibitory.name:      result.InhibitoryShare,
	}
	r.recipe = result.Recipe.Settings(experiment.Catalog{})
	if result.EvolvedValues > 0 {
		r.values[trainedValues.name] = float64(result.EvolvedValues)
	}
	if result.Essential != nil {
		r.values[essentialEdges.name] = float64(result.EssentialEdges)
	}
	if result.ValidationOptimum != 0 {
		r.values[optimum.name] = result.ValidationOptimum
	}
	for i, g := range history {
		if i == 0 || g.Number%(1+(len(history)-1)/curvePoints) == 0 {
			r.addPoint("training", g.Number, g.Best.Training)
			r.addPoint("sparsity", g.Number, g.Best.Sparsity)
			r.addPoint("population_training", g.Number, g.Mean.Training)
			r.addPoint("population_sparsity", g.Number, g.Mean.Sparsity)
		}
		if g.Validated {
			r.addPoint("validation", g.Number, g.Best.Validation)
			r.addPoint("population_validation", g.Number, g.Mean.Validation)
		}
	}
	return nil
}

func (r *report) addEvolution() {
	tuning := r.tune(validationScore)
	r.addNulls(validationScore)
	r.addRanking("Variants are ranked by the mean score of their best agent on the validation episodes.", []measure{validationScore},
		r.present(validationScore, trainingScore, scoreGap, optimum, sparsity, edges, essentialEdges, inhibitory))
	var curves []plots.Chart
	for _, whose := range [][2]string{{"", "best agent"}, {"population_", "population"}} {
		for _, curve := range [][2]string{{"training", "training score"}, {"validation", "validation score"}, {"sparsity", "sparsity"}} {
			lines := lists.Map(r.variants, func(v *variant) plots.Series { return v.meanCurve(whose[0] + curve[0]) })
			curves = append(curves, plots.Chart{Title: whose[1], XLabel: "generation", YLabel: curve[1], Series: lines})
		}
	}
	r.addLines(r.add("By generation", ""), "generations", curves, false)
	bySeed := r.add("By seed", "The best agent of each run.")
	for _, curve := range []string{"validation", "training"} {
		r.chart(bySeed, curve+"-by-seed", lists.Map(r.variants, func(v *variant) plots.Chart {
			return plots.Chart{Title: v.Label, XLabel: "generation", YLabel: curve, Series: lists.Map(v.runs, func(one *run) plots.Series {
				s := one.curves[curve]
				s.Name = fmt.Sprint("seed ", one.seed)
				return s
			})}
		})...)
	}
	weights := plots.Chart{XLabel: "weight", YLabel: "share of the edges", Series: lists.Map(r.variants, r.histogram)}
	agents := r.add("Best agents", "A point is one run. The weights are those of all seeds' best agents.")
	r.chart(agents, "best-agents", r.scatter(sparsity), r.scatter(trainingScore), weights)
	r.addTests([]measure{validationScore, trainingScore, scoreGap})
	r.Sections = append(r.Sections, tuning)
	r.saveResults("generation")
}

func (r *report) scatter(x measure) plots.Chart {
	return plots.Chart{XLabel: x.title, YLabel: validationScore.title, Scatter: true, Series: lists.Map(r.variants, func(v *variant) plots.Series {
		return plots.Series{Name: v.Label, X: v.values(x.name), Y: v.values(validationScore.name)}
	})}
}

// histogram counts a variant's weights in bins of a tenth, out to ±1.5; the outermost bins take the rest.
func (r *report) histogram(v *variant) plots.Series {
	const width, side = 0.1, 15
	h := plots.Series{
		Name: v.Label,
		Y:    make([]float64, 2*side),
		X:    lists.Map(lists.Indices(2*side), func(i int) float64 { return (float64(i-side) + 0.5) * width }),
	}
	total := lists.Sum(v.runs, func(one *run) float64 { return one.values[edges.name] })
	for _, one := range v.runs {
		if net, err := experiment.LoadModel(r.store.RunDir(one.key)); r.note(err) {
			for _, w := range net.Params()[0].Values() {
				h.Y[int(max(0, min(math.Floor(float64(w)/width)+side, 2*side-1)))] += 1 / total
			}
		}
	}
	return h
}
