package report

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/coppice-ml/coppice/bench/analysis"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/plots"
)

// listToasts adds the numbers behind a model's toast plots: a row for each pair of states.
func (m *modelStudy) listToasts(file *csvFile, t analysis.Toasts) {
	variants, state := m.group.variants, [2]string{"start", "end"}
	for j := range 2 * len(variants) {
		for i := range j {
			file.add(variants[i/2].Label, state[i%2], variants[j/2].Label, state[j%2],
				t.Weights.Means.At(i, j), t.EdgeChanges.Means.At(i, j), t.Biases.Means.At(i, j), t.Isomorphic.Means.At(i, j))
		}
	}
}

func (m *modelStudy) drawToasts(s *section, t analysis.Toasts, number int) {
	var labels, trained []string
	for _, v := range m.group.variants {
		name := m.labelAmong(v, m.group.variants)
		labels, trained = append(labels, name+": start", name+": end"), append(trained, name)
	}
	half := func(title string, t analysis.Toast, low, high float64, onlyTrained bool) plots.Half {
		if !math.IsNaN(t.Distance) {
			title += fmt.Sprintf("\nsignificant distance %.3g", t.Distance)
		}
		if onlyTrained { // biases start at zero
			ends := new(mat.SymDense)
			ends.SubsetSym(t.Means, lists.Map(lists.Indices(len(trained)), func(i int) int { return 2*i + 1 }))
			t.Means = ends
		}
		for _, mean := range t.Means.RawSymmetric().Data {
			if mean < low {
				low = math.Floor(10*mean) / 10
			}
		}
		return plots.Half{Title: title, Values: t.Means, Low: low, High: high}
	}
	most := 1.0
	for _, changes := range t.EdgeChanges.Means.RawSymmetric().Data {
		if changes > most {
			most = math.Ceil(changes)
		}
	}
	m.draw(s, fmt.Sprintf("toast-%d-edges-weights", number), func(path string) error {
		return plots.Toast(path, m.name, labels, half("Spearman R of the weights", t.Weights, 0, 1, false),
			half("Edges that differ", t.EdgeChanges, 0, most, false))
	})
	m.draw(s, fmt.Sprintf("toast-%d-biases-isomorphism", number), func(path string) error {
		return plots.Toast(path, m.name, trained, half("Spearman R of the biases", t.Biases, 0, 1, true),
			half("Share that may be isomorphic", t.Isomorphic, 0, 1, true))
	})
}
