package samples

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// An Input is a named part of a sample, such as a picture beside some measurements.
type Input struct {
	Name  string `json:"name"`
	Shape []int  `json:"shape"`
}

// Size returns the number of its values.
func (in Input) Size() int { return lists.Product(in.Shape) }

// Inputs are all parts of a sample. Its features are their values, one input after another.
type Inputs []Input

// Names returns those of the inputs.
func (all Inputs) Names() []string { return lists.Map(all, func(in Input) string { return in.Name }) }

// Size returns the number of features.
func (all Inputs) Size() int { return lists.Sum(all, Input.Size) }

// Join returns the features of some samples, given a row of each input for each of them.
func (all Inputs) Join(parts map[string][][]float32) ([][]float32, error) {
	if names := slices.Sorted(maps.Keys(parts)); len(all) == 0 || !slices.Equal(names, slices.Sorted(slices.Values(all.Names()))) {
		return nil, fmt.Errorf("the inputs are named %q, want %q", names, all.Names())
	}
	rows := make([][]float32, len(parts[all[0].Name]))
	for _, in := range all {
		if len(parts[in.Name]) != len(rows) {
			return nil, fmt.Errorf("input %q has %d rows, want %d like %q", in.Name, len(parts[in.Name]), len(rows), all[0].Name)
		}
		for i, part := range parts[in.Name] {
			if len(part) != in.Size() {
				return nil, fmt.Errorf("row %d of input %q has %d values, want those of the shape %v", i, in.Name, len(part), in.Shape)
			}
			rows[i] = append(slices.Grow(rows[i], all.Size()-len(rows[i])), part...)
		}
	}
	return rows, nil
}

// Places returns those of an input's values among the features.
func (all Inputs) Places(name string) ([]int, error) {
	i := slices.Index(all.Names(), name)
	if i < 0 || slices.ContainsFunc(all, func(in Input) bool { return in.Size() < 1 }) {
		return nil, fmt.Errorf("the inputs are %v, want one named %q, and some values in each", all, name)
	}
	return lists.Indices(all[:i+1].Size())[all[:i].Size():], nil
}
