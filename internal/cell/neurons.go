package cell

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// NeuronList returns a checked copy of a list of neurons, or all for nil.
func NeuronList(kind string, list []int, neurons int) ([]int, error) {
	if list == nil {
		return lists.Indices(neurons), nil
	}
	if len(list) == 0 {
		return nil, fmt.Errorf("the list of %s neurons is empty, want at least one, or nil for all", kind)
	}
	return slices.Clone(list), CheckNeurons(kind, list, neurons)
}

// CheckNeurons returns an error unless a list has different neurons, each below their number.
func CheckNeurons(kind string, list []int, neurons int) error {
	listed := make([]bool, neurons)
	for _, n := range list {
		if n < 0 || n >= neurons || listed[n] {
			return fmt.Errorf("%s neuron %d is repeated or out of range, want different ones from 0 to %d", kind, n, neurons-1)
		}
		listed[n] = true
	}
	return nil
}
