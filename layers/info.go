package layers

import (
	"slices"

	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Info says what a network is and what it learned from. Training fills in the latter.
type Info struct {
	Model   string   `json:"model,omitempty"`
	Data    string   `json:"data,omitempty"`
	Shape   []int    `json:"shape,omitempty"`   // of one sample
	Classes []string `json:"classes,omitempty"` // one name for each output, or two for a binary network
	// Activation is the one that the model was asked for, where its layers may not show it.
	Activation Activation `json:"activation,omitempty"`
	// Images says that the features are pixels, from 0 to 1.
	Images bool `json:"images,omitempty"`
	// Stepwise says that the network has last evolved, with one step for each input and a state that lasts, as in a [Simulation].
	Stepwise bool `json:"stepwise,omitempty"`
	// Lookback, unless it is 0, is the number of frames that each answer comes from: the last ones, from rest.
	// A frame with fewer before it is answered from those. Training on windows sets it.
	Lookback int `json:"lookback,omitempty"`
	// Tokens, unless it is 0, is the number that each have their own outputs, one token after another. The head applies
	// to each, and Classes names the outputs of one. A last layer from [NewEachToken] sets it, and so does training.
	Tokens int `json:"tokens,omitempty"`
	// Text says that the network continues a text: its inputs are ids of its classes, and each token predicts the next.
	Text bool `json:"text,omitempty"`
	// Read knows the windows of text that the network has trained on.
	Read samples.TextHistory `json:"-"`
	// Learned has, for each named data set that the network has trained on, the samples that were held out for validation.
	Learned map[string][]samples.Split `json:"learned,omitempty"`
	// Landmarks are those of the last data in memory that had no name.
	Landmarks samples.Landmarks `json:"landmarks,omitempty"`
	// Notes tell of the choices made in importing the network.
	Notes []string `json:"notes,omitempty"`
	// Schema has the columns of a table, or is nil for other data.
	Schema *samples.Schema `json:"schema,omitempty"`
}

// Describe notes in Info the data that the network learns from.
func (n *Network) Describe(data samples.Data) {
	i := &n.Info
	switch {
	case data.Schema != nil:
		n.learnUnits(data)
		i.Schema = data.Schema.After(i.Schema)
	case i.Images && data.Train.IsImages(): // it keeps the history of its tables of images
	case i.Schema.HasColumns() && n.takesAsItsColumns(data):
		i.Schema = new(*i.Schema)
		i.Schema.Untraced = true
	default:
		i.Schema = nil
	}
	if shape := data.Train.Shape(); !samples.IsFlat(shape) || tensor.ProdInts(i.Shape) != n.Inputs() { // rows say nothing new of a shape
		i.Shape = shape
	}
	if !n.namesOutputsOf(data) {
		i.Classes = data.Train.Classes()
	}
	i.Data, i.Images, i.Stepwise = data.Name, data.Train.IsImages(), false
	i.Lookback, i.Tokens, i.Text = data.Train.Lookback(), data.Train.Tokens(), data.Train.IsText()
}

// takesAsItsColumns reports whether some data in memory can be the encoded rows of the network's table.
func (n *Network) takesAsItsColumns(data samples.Data) bool {
	isAlike := n.namesOutputsOf(data) || slices.Equal(data.Train.Classes(), n.Info.Classes)
	return isAlike && !data.Train.IsImages() && data.Train.IsSequences() == (n.Info.Schema.Time != nil)
}

// namesOutputsOf reports whether some data has only the places or the probabilities of the classes that the network has
// names for. The digits of another set of images are no such places.
func (n *Network) namesOutputsOf(data samples.Data) bool {
	classes := data.Train.Classes()
	isOtherImages := data.Train.IsImages() && data.Name != "" && data.Name != n.Info.Data
	areLabels := arePlaces(classes) && len(classes) == len(n.Info.Classes)
	areProbabilities := classes == nil && n.loss.Head() != Identity
	return data.Schema == nil && !isOtherImages && (areLabels || areProbabilities)
}

// Names returns those of the network's inputs and outputs, each nil if it has none.
func (i Info) Names() (inputs, outputs []string) {
	if !i.Schema.HasColumns() {
		return nil, i.Classes
	}
	if outputs = i.Classes; outputs == nil {
		outputs = samples.ColumnNames(i.Schema.Targets)
	}
	return lists.Flat(i.Schema.Features, samples.Column.Inputs), outputs
}

// SplitsOf returns how the network has split some data before. Data without a name goes by its landmarks. A source has
// none, and is taken for the last one if it has as many samples or more.
func (i Info) SplitsOf(data samples.Data) []samples.Split {
	splits := slices.Clone(i.Learned[data.Name])
	if len(splits) == 0 || data.Name != "" {
		return splits
	}
	end := splits[len(splits)-1].End
	isSame := end == data.Len() || data.Source != nil && end < data.Len()
	if i.Landmarks != nil && data.Source == nil {
		isSame = i.Landmarks.AreInPlace(data.Train, end)
	}
	if !isSame {
		return nil
	}
	return splits
}
