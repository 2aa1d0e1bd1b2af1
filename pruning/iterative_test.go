package pruning_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// The target is 3 × the second input, whose weight starts masked. The loss is (y - 3)², so each step at
// the rate 0.05 adds 0.3 to a masked weight. It goes 0.2, 0.5, 0.8, 1.1, passes the first, and then trains in the open.
func TestAMaskedWeightKeepsTrainingUnderFeedback(t *testing.T) {
	set := Must(samples.FromTargets([][]float32{{0, 1}}, [][]float32{{3}}))
	net := Must(models.MLP(models.Config{Inputs: 2, Outputs: 1, Loss: layers.SquaredError}))
	OK(t, net.Freeze("biases"))
	copy(net.Params()[0].Values(), []float32{1, 0.2})
	var seen []float32
	Must(train.Fit(t.Context(), net, samples.Data{Train: set}, train.Config{
		Epochs: 4, Optimizer: &train.SGD{Rate: 0.05}, Schedule: train.Constant, Validation: train.Off,
		Callbacks: []train.Callback{pruning.To(graph.Edges(1), pruning.Feedback{}), train.EachEpoch(func(train.Epoch) {
			seen = slices.Concat(seen, net.Params()[0].Values())
		})},
	}))
	Near(t, "the weights after each epoch", seen, []float32{1, 0, 1, 0, 1, 0, 1.1 + 0.1*(3-1.1)}, 1e-6)
}

func TestAPlanCannotSetFrozenWeights(t *testing.T) {
	net := newNet()
	OK(t, net.Freeze("hidden1"))
	Fails(t, pruning.To(graph.Edges(100), pruning.Feedback{}).PruneNow(net, 1), "hidden1", "frozen")
}

func TestNoEdgeReturnsAfterTheLastStep(t *testing.T) {
	rows, labels := Blobs(1, 200, 12, 4)
	data := samples.Data{Train: Must(samples.FromLabels(rows, labels, 4))}
	for _, strategy := range []pruning.Strategy{pruning.Iterative{}, pruning.Feedback{}} {
		net := Must(models.MLP(models.Config{Inputs: 12, Outputs: 4, Seed: 1}, 16))
		var trained [][]float32
		look := train.Func(func(event train.Event, _ *train.State) (err error) {
			if event == train.AfterStep { // before the pruner hears of it
				trained, err = net.Predict(rows)
			}
			return err
		})
		// The rate falls to almost nothing by the last step, in which the masked weights of Feedback still move.
		c := config(&train.Adam{Rate: 0.05}, 2, look, pruning.To(graph.Edges(96), strategy))
		c.Schedule = train.Cosine
		Must(train.Fit(t.Context(), net, data, c))
		Near(t, "the saved model's outputs", slices.Concat(Must(net.Predict(rows))...), slices.Concat(trained...), 0.01)
	}
}
