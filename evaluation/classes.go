package evaluation

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Class has the results for one. A share of no samples is 0.
type Class struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
	// Precision is the share of its predictions that are right, and Recall the share of its samples that are found.
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

func (r *Report) addClasses(set *datasets.Set, outputs [][]float32) {
	names, labels := set.Classes(), lists.Map(lists.Indices(set.Len()), set.Label)
	r.Confusion = lists.Map(names, func(string) []int { return make([]int, len(names)) })
	actual, predicted := make([]int, len(names)), make([]int, len(names))
	for i, row := range outputs {
		class := slices.Index(row, slices.Max(row))
		r.Confusion[labels[i]][class]++
		actual[labels[i]]++
		predicted[class]++
	}
	var present []int
	for c, name := range names {
		share := func(of int) float64 { return float64(r.Confusion[c][c]) / float64(max(of, 1)) }
		r.Classes = append(r.Classes, Class{name, actual[c], share(predicted[c]), share(actual[c]), 2 * share(actual[c]+predicted[c])})
		if actual[c] > 0 {
			present = append(present, c)
		}
	}
	mean := func(of func(class int) float64) *float64 { return new(stat.Mean(lists.Map(present, of), nil)) }
	r.BalancedAccuracy = mean(func(c int) float64 { return r.Classes[c].Recall })
	switch {
	case len(present) < 2:
	case len(names) == 2: // the two outputs rank alike, but for rounding
		r.AUC = new(areaUnderCurve(outputs, labels, 1))
	default:
		r.AUC = mean(func(c int) float64 { return areaUnderCurve(outputs, labels, c) })
	}
}

// areaUnderCurve returns the chance that a sample of a class gets a higher output for
// it than a sample of another class does. A tie counts half.
func areaUnderCurve(outputs [][]float32, labels []int, class int) float64 {
	var own, others []float32
	for i, row := range outputs {
		if labels[i] == class {
			own = append(own, row[class])
		} else {
			others = append(others, row[class])
		}
	}
	slices.Sort(own)
	var wins float64
	for _, other := range others {
		below, _ := slices.BinarySearch(own, other)
		tied, _ := slices.BinarySearchFunc(own[below:], other, func(a, b float32) int { return cmp.Or(cmp.Compare(a, b), -1) })
		wins += float64(len(own)-below) - float64(tied)/2
	}
	return wins / float64(len(own)) / float64(len(others))
}
