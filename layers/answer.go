package layers

import (
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/serve"
)

// An Answer is a prediction for one sample: the likeliest Label, its Probability, and all Outputs.
type Answer = serve.Answer

func (n *Network) signature() serve.Signature {
	s := serve.Signature{
		Inputs: n.Inputs(), Outputs: n.Outputs(), Head: n.loss.Head(), Sequences: n.TakesSequences(), EveryStep: n.EveryStep(),
		Classes: n.Info.Classes, Shape: n.Info.Shape, Images: n.Info.Images, Table: n.Info.Schema,
		Lookback: n.Info.Lookback, Tokens: n.Info.Tokens, Text: n.Info.Text,
	}
	if imported, _ := n.Source(); imported != nil {
		s.ChannelsLast, s.Named = imported.Transposes, imported.NamedInputs()
	}
	return s
}

// NamedInputs returns the parts of a sample, if the network is from an ONNX file with several inputs. Otherwise it is nil.
func (n *Network) NamedInputs() samples.Inputs {
	return n.signature().Named
}

// Schema returns the columns that the network takes from a table. If it did not learn
// from one, they have no names, and hold what [Network.Predict] takes.
func (n *Network) Schema() *samples.Schema { return n.signature().Schema() }

// Answer predicts for one record of a table, such as {"width": "1.4", "color": "red"}.
// Keys are matched to the columns that the network learned from, in any letter
// case. A missing key or an unreadable value is an error; further keys are ignored.
func (n *Network) Answer(record map[string]string) (Answer, error) {
	return n.signature().Answer(record, n.PredictInto)
}

// Interpret returns the answer that a row from [Network.Predict] stands for.
func (n *Network) Interpret(outputs []float32) Answer { return n.signature().Interpret(outputs) }

// Serve returns a model that predicts as the network does now, and faster. It does not follow later changes.
func (n *Network) Serve() (*serve.Model, error) {
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return serve.Unmarshal(content)
}
