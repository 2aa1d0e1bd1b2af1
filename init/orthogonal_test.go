package initializer_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// spreadOf returns the root mean square distance of a layer's singular values from 1.
func spreadOf(in, out int, density float64, init initializer.Initializer) float64 {
	l := Must(layers.NewSparse(layers.Config{Name: "l", Inputs: in, Outputs: out, Budget: graph.Density(density), Init: init}))
	m := mat.NewDense(out, in, nil)
	for i, e := range l.Wiring().All() {
		m.Set(e.Target, e.Source, float64(l.Weights().Values()[i]))
	}
	var svd mat.SVD
	svd.Factorize(m, mat.SVDNone)
	return math.Sqrt(lists.Sum(svd.Values(nil), func(s float64) float64 { return (s - 1) * (s - 1) }) / float64(min(in, out)))
}

func TestOrthogonalHasSingularValuesOfOne(t *testing.T) {
	for _, size := range [][2]int{{100, 100}, {150, 60}, {60, 150}} {
		for density, most := range map[float64]float64{1: 1e-6, 0.5: 0.15, 0.1: 0.2} {
			got, glorot := spreadOf(size[0], size[1], density, initializer.Orthogonal{}), spreadOf(size[0], size[1], density, initializer.Glorot{})
			if got > most || got > glorot/2 {
				t.Errorf("%v at density %v: the singular values are %.3g from 1, want at most %v and half of Glorot's %.3g",
					size, density, got, most, glorot)
			}
		}
	}
}

func TestLSUVGivesEachLayerUnitVariance(t *testing.T) {
	rows, labels := Blobs(1, 200, 30, 3)
	net := Must(models.MLP(models.Config{Inputs: 30, Outputs: 3, Budget: graph.Density(0.1), Init: initializer.LSUV{}}, 40, 40, 40))
	var variances []float64
	Must(train.Fit(t.Context(), net, datasets.Data{Train: Must(datasets.FromLabels(rows, labels, 3))}, train.Config{
		Epochs: 1, Validation: train.Off, Callbacks: []train.Callback{train.Func(func(event train.Event, _ *train.State) error {
			for i := 0; i < len(net.Synapses()) && event == train.Start; i++ {
				s := net.Synapses()[i]
				sums := lists.Map(rows, func(x []float32) []float64 {
					z := make([]float64, s.Wiring().Targets())
					for k, e := range s.Wiring().All() {
						z[e.Target] += float64(s.Weights().Values()[k] * x[e.Source])
					}
					return z
				})
				variances = append(variances, stat.PopVariance(slices.Concat(sums...), nil))
				rows = lists.Map(sums, func(z []float64) []float32 {
					return lists.Map(z, func(v float64) float32 { return float32(max(v, 0)) })
				})
			}
			return nil
		})},
	}))
	Near(t, "variances", variances, []float64{1, 1, 1, 1}, 1e-5)
}

func TestLightningCrossesRecurrentLayersAndBranches(t *testing.T) {
	c := models.Config{Init: initializer.Lightning{Budget: graph.Edges(2000)}}
	residual := c
	residual.Hidden = models.Hidden{Residual: true, Norm: "layer"}
	for _, net := range []*layers.Network{Must(models.GNP1194(c)), Must(models.MLP(residual, 50, 50))} {
		drawn := nonzero(net)
		reached, observable, loose := drawn.Reached(), drawn.Observable(), 0
		for _, l := range drawn.Budgeted() {
			loose += len(
				lists.Filter(l.Wiring.Edges(), func(e graph.Edge) bool { return !reached[l.Sources[e.Source]] || !observable[l.Targets[e.Target]] }),
			)
		}
		if drawn.Size().Edges != 2000 || loose > 24 { // the budget may cut the last path short
			t.Errorf("%s: %d edges have a weight, and %d of them lie on no path; want 2000 on paths", net.Info.Model, drawn.Size().Edges, loose)
		}
	}
}
