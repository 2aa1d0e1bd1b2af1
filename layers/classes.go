package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
)

// SetClasses names the outputs of a classifier. Two names make one output the logit or the probability of the second,
// unless the network has learned to predict an amount.
func (n *Network) SetClasses(names []string) error {
	mayBeLogit := n.Outputs() == 1 && n.loss == SquaredError && n.Info.Data == "" && n.Info.Schema == nil &&
		!n.TakesSequences()
	outputs := n.Outputs() / max(n.Info.Tokens, 1)
	fits := len(names) == max(outputs, 2) && len(graph.Distinct(names)) == len(names)
	if !fits || n.loss.Head() == Identity && !mayBeLogit {
		return fmt.Errorf("the classes are %q, want a different name for each of a classifier's %d outputs, "+
			"or two if it has only one", names, outputs)
	}
	if mayBeLogit {
		if err := n.SetLoss(BinaryCrossEntropy); err != nil {
			return err
		}
	}
	n.Info.Classes = slices.Clone(names)
	if schema := n.Info.Schema; schema != nil && schema.Targets[0].Categories != nil {
		n.Info.Schema = new(*schema)
		n.Info.Schema.Targets = slices.Clone(schema.Targets)
		n.Info.Schema.Targets[0].Categories = n.Info.Classes
	}
	return nil
}

// SetTokens says that the outputs of an imported network are logits for each of so many tokens, which a file
// does not tell. A network that was taken to give amounts gets [CrossEntropy] as its loss.
func (n *Network) SetTokens(tokens int) error {
	m, values := n.Source()
	if m == nil {
		return errors.New("the network is not from ONNX: want one that is, or a last layer from NewEachToken")
	}
	own, err := m.Tokens(values)
	if err != nil {
		return err
	}
	if own != tokens || n.Outputs() < 2*own {
		return fmt.Errorf("the graph gives %d rows of %d values, want one for each of %d tokens, with the classes on the "+
			"last axis; an import's Shapes settle open lengths", own, n.Outputs()/own, tokens)
	}
	if n.Info.Tokens = tokens; n.loss.Head() == Identity {
		return n.SetLoss(CrossEntropy)
	}
	return nil
}

// IsBinary reports whether the network has one output, which is a probability. Such a network
// takes sets of two classes, and its output is then the probability of the second.
func (n *Network) IsBinary() bool {
	return n.Outputs() == 1 && n.loss.Head() == Logistic && !n.TakesSequences()
}

// byClass is the judge for labels.
func byClass(y, targets []lanes, n int) float64 {
	if len(y) == 1 {
		return bySide(y, targets, n)
	}
	return byLargest(y, targets, n)
}
