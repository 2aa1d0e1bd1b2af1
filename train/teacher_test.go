package train_test

import (
	"math"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// The student starts at a half for each class, and the teacher gives the first 3/4. So each sample's slope for the first
// logit is -1/4, times its feature. The samples count 1 and 3, and their mean is -(1 × 1 + 3 × 5) / 16 = -1.
func TestClassWeightsCountInTheTeachersPart(t *testing.T) {
	data := samples.Data{Train: Must(samples.FromLabels([][]float32{{1}, {5}}, []int{0, 1}, 2))}
	teacher := Must(models.MLP(models.Config{Inputs: 1, Outputs: 2}))
	clear(teacher.Params()[0].Values())
	teacher.Params()[1].Values()[0] = float32(math.Log(3))
	for _, weights := range [][]float32{{1, 3}, {10, 30}} {
		student := Must(models.MLP(models.Config{Inputs: 1, Outputs: 2, Loss: layers.WeightedCrossEntropy{Weights: weights}}))
		clear(student.Params()[0].Values())
		Must(train.Fit(t.Context(), student, data, train.Config{
			Epochs: 1, Optimizer: &train.SGD{Rate: 0.1}, Schedule: train.Constant, Validation: train.Off,
			Teacher: &train.Teacher{Net: teacher, Share: 1, Temperature: 1},
		}))
		Near(t, "the weights after a step", student.Params()[0].Values(), []float32{0.1, -0.1}, 1e-6)
	}
}
