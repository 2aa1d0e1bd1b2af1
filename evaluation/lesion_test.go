package evaluation_test

import (
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// The output is the first of four hidden neurons, which is the input. The interval is that of SciPy's t.interval for 1, 4, 9 and 16.
func TestALesionHasAnIntervalAndRandomOnesBesideIt(t *testing.T) {
	net := Must(models.MLP(models.Config{Inputs: 1, Outputs: 1, Loss: layers.SquaredError}, 4))
	copy(net.Synapses()[0].Weights().Values(), []float32{1, 1, 1, 1})
	copy(net.Synapses()[1].Weights().Values(), []float32{1, 0, 0, 0})
	rows := [][]float32{{1}, {2}, {3}, {4}}
	_, lesions, err := evaluation.Lesions(t.Context(), net, Must(datasets.FromTargets(rows, rows)), evaluation.LesionOptions{})
	OK(t, err)
	worst, idle := lesions[0], lesions[3]
	Near(t, "the rise and its bounds", []float64{worst.Rise, worst.Interval[0], worst.Interval[1]}, []float64{7.5, -2.934348, 17.934348}, 1e-6)
	if r := worst.Random; r.AsBad != 0 || r.MeanRise != 0 || r.Lesions != 3 {
		t.Errorf("the worst has the random lesions %+v, want those of the three other neurons, which cost nothing", r)
	}
	if idle.Random.AsBad != idle.Random.Lesions || *idle.Interval != [2]float64{} {
		t.Errorf("the idle neuron has %+v, want all random lesions as bad, and an interval of 0", idle)
	}
	Near(t, "the mean rise of its others", []float64{idle.Random.MeanRise}, []float64{7.5 / 3}, 1e-9)
}
