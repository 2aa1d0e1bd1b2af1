package defaults

import (
	"math"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// Data is what the defaults need to know of a training set.
type Data struct {
	Rows, Features int
	// Table marks a user's numbers, from a file or from memory, and Pictures a user's folder. A named set is neither.
	Table, Pictures bool
	// These say what a sample is. Tokens have a label each.
	Images, Sequences, Tokens bool
	// SparseBatch is the result of [SparseBatch].
	SparseBatch int
	// Recording says that the targets are the activity of neurons.
	Recording bool
}

// Of describes some data.
func Of(data datasets.Data) Data {
	set := data.Train
	isTask := data.Schema == nil && datasets.IsTask(data.Name)
	return Data{
		Rows: data.Len(), Features: set.Features(), SparseBatch: SparseBatch(set),
		Table: !set.IsImages() && !isTask && set.Tokens() == 0, Pictures: set.IsImages() && data.Schema != nil,
		Images: set.IsImages(), Sequences: set.IsSequences(), Tokens: set.Tokens() > 0, Recording: data.Schema.IsRecording(),
	}
}

// A sparse table of sparseInputs or more gets larger batches.
const sparseInputs, maxSparseBatch, minEpochSteps = 10_000, 1024, 50

// SparseBatch returns the batch size for a wide, sparse set, or 0 for any other. A step of the optimizer costs by the
// features, and the passes by the values that are not zero, so a batch is to have about as many of those.
func SparseBatch(set *datasets.Set) int {
	if !set.IsSparse() || set.IsSequences() || set.Features() < sparseInputs {
		return 0
	}
	var features []int32
	var values []float32
	nonzeros := 1
	for i := range set.Len() {
		features, values = set.AppendNonzeros(features[:0], values[:0], i)
		nonzeros += len(values)
	}
	balanced := math.Round(float64(set.Features()) * float64(set.Len()) / float64(nonzeros) / kernel.Width)
	return kernel.Width * int(min(balanced, maxSparseBatch/kernel.Width, float64(set.Len()/minEpochSteps/kernel.Width)))
}
