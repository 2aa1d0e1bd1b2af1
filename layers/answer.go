package layers

import (
	"errors"
	"slices"
	"strconv"
)

// An Answer is a prediction for one sample.
type Answer struct {
	// Label names the likeliest class, and Probability is its own. A regression has neither.
	Label       string  `json:"label,omitempty"`
	Probability float32 `json:"probability,omitempty"`
	// Outputs has each class's probability, or each target's value.
	Outputs []float32 `json:"outputs"`
}

// Answer predicts for one record of a table, such as {"width": "1.4", "color": "red"}.
// Keys are matched to the columns that the network learned from, in any letter
// case. A missing or unreadable value is an error; further keys are ignored.
func (n *Network) Answer(record map[string]string) (Answer, error) {
	if n.Info.Schema == nil {
		return Answer{}, errors.New("the network did not learn from a table, so its inputs have no names: use Predict")
	}
	features, err := n.Info.Schema.Encode(record)
	outputs := make([]float32, n.Outputs())
	if err == nil {
		err = n.PredictInto(outputs, features)
	}
	if err != nil {
		return Answer{}, err
	}
	return n.Interpret(outputs), nil
}

// Interpret returns the answer that a row from [Network.Predict] stands for.
func (n *Network) Interpret(outputs []float32) Answer {
	a, head := Answer{Outputs: outputs}, n.loss.Head()
	if (head == Softmax || head == Logistic && n.Info.Classes != nil) && len(outputs) > 0 {
		a.Probability = slices.Max(outputs)
		class := slices.Index(outputs, a.Probability)
		a.Label = strconv.Itoa(class)
		if 0 <= class && class < len(n.Info.Classes) {
			a.Label = n.Info.Classes[class]
		} else if s := n.Info.Schema; s != nil && len(s.Targets) == len(outputs) && class >= 0 { // soft targets
			a.Label = s.Targets[class].Name
		}
	}
	return a
}
