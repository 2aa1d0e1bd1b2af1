package plots

import (
	"errors"

	"gonum.org/v1/plot"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/train"
)

// LearningCurve draws loss and accuracy by epoch, and the edges if their number
// changed, into a PNG or SVG file.
func LearningCurve(path string, history []train.Epoch) error {
	if len(history) == 0 {
		return errors.New("the history is empty, want at least one epoch to draw")
	}
	loss := []Series{{Name: "training"}, {Name: "validation"}}
	accuracy := []Series{{Name: "training"}, {Name: "validation"}}
	var edges Series
	rewired, classifies := false, false
	for _, e := range history {
		epoch := float64(e.Number)
		loss[0].add(epoch, e.Train.Loss)
		accuracy[0].add(epoch, 100*e.Train.Accuracy)
		if e.Validation != nil {
			loss[1].add(epoch, e.Validation.Loss)
			accuracy[1].add(epoch, 100*e.Validation.Accuracy)
		}
		edges.add(epoch, float64(e.Edges))
		classifies = classifies || e.Train.Accuracy > 0
		rewired = rewired || e.Edges != history[0].Edges
	}
	panel := func(title, unit string, all ...Series) *plot.Plot {
		return Chart{Title: title, XLabel: "epoch", YLabel: unit, Series: all}.panel(lists.Indices(len(all)))
	}
	lossPanel, accuracyPanel, edgePanel := panel("Loss", "", loss...), panel("Accuracy", "%", accuracy...), panel("Edges", "", edges)
	edgePanel.Y.Min = 0
	panels := []*plot.Plot{lossPanel}
	if classifies {
		panels = append(panels, accuracyPanel)
	}
	if rewired {
		panels = append(panels, edgePanel)
	}
	f := figure{width: 4.6, height: 3.6, columns: len(panels), panels: panels}
	for i, s := range lists.Filter(loss, func(s Series) bool { return s.X != nil }) {
		f.legend = append(f.legend, lineEntry(s.Name, lineStyle(i)))
	}
	return f.save(path)
}
