package plots

import (
	"errors"

	"gonum.org/v1/plot"

	"github.com/coppice-ml/coppice/train"
)

// LearningCurve draws loss and accuracy by epoch, and the edges if their number
// changed, into a PNG or SVG file.
func LearningCurve(path string, history []train.Epoch) error {
	if len(history) == 0 {
		return errors.New("the history is empty, want at least one epoch to draw")
	}
	loss := []series{{name: "training"}, {name: "validation"}}
	accuracy := []series{{name: "training"}, {name: "validation"}}
	var edges series
	rewired, classifies := false, false
	for _, e := range history {
		loss[0].add(e.Number, e.Train.Loss)
		accuracy[0].add(e.Number, 100*e.Train.Accuracy)
		if e.Validation != nil {
			loss[1].add(e.Number, e.Validation.Loss)
			accuracy[1].add(e.Number, 100*e.Validation.Accuracy)
		}
		edges.add(e.Number, float64(e.Edges))
		classifies = classifies || e.Train.Accuracy > 0
		rewired = rewired || e.Edges != history[0].Edges
	}
	lossPanel, err1 := chart("Loss", "epoch", "", loss...)
	accuracyPanel, err2 := chart("Accuracy", "epoch", "%", accuracy...)
	edgePanel, err3 := chart("Edges", "epoch", "", edges)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	lossPanel.Legend.Top, edgePanel.Y.Min = true, 0
	panels := []*plot.Plot{lossPanel}
	if classifies {
		panels = append(panels, accuracyPanel)
	}
	if rewired {
		panels = append(panels, edgePanel)
	}
	return save(path, 4.6, 3.6, panels...)
}
