package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Network is a sequence of layers and the loss that it is trained with.
type Network struct {
	// Info is saved with the network.
	Info Info
	// Threads limits the cores that Predict, Evaluate and Apply use. 0 means all.
	Threads int

	loss     Loss
	lossText string
	body     *Group
	synapses []*Synapses // in the order of the circuit
	foreign  []Layer     // from other packages

	calibrator *pendingCalibration // or nil
	built      atomic.Pointer[built]
}

// built is a network's graph of operations, and what runs it outside training.
type built struct {
	*ops.Graph
	// settings are those of the network that the graph is for.
	settings  string
	hasOpaque bool
	// isFeedForward says that each weight is used once for a sample, and that samples have no effect on each other.
	isFeedForward bool

	predictors sync.Pool
	served     atomic.Pointer[served]
}

// NewNetwork chains layers, which keep their weights. With [CrossEntropy] the
// last layer gives logits, so its activation is usually Linear.
func NewNetwork(loss Loss, chain ...Layer) (*Network, error) { return newNetwork(loss, 0, chain) }

// newNetwork also takes the number of tokens, by which the loss counts its classes, where the last layer does not show it.
func newNetwork(loss Loss, tokens int, chain []Layer) (*Network, error) {
	body, err := NewSequence("the network", chain...)
	if err != nil {
		return nil, err
	}
	n := &Network{body: body, foreign: foreignIn(body)}
	if err := cmp.Or(n.checkLayerNames(), checkNames(n.Params())); err != nil {
		return nil, err
	}
	b, err := newBuilt(body)
	if err != nil {
		return nil, err
	}
	n.built.Store(b)
	n.Info.Tokens = tokens
	last, hasTokens := chain[len(chain)-1].(interface{ Tokens() int })
	if hasTokens && n.Outputs() > last.Tokens() && !n.TakesSequences() {
		n.Info.Tokens = last.Tokens()
	}
	if err := n.SetLoss(loss); err != nil {
		return nil, err
	}
	for _, l := range n.foreign {
		if err := checkForeign(l); err != nil {
			return nil, err
		}
	}
	if b.settings, err = n.settings(); err != nil {
		return nil, err
	}
	if n.synapses = inOrderOf(n.Circuit(), n.Params()); len(n.synapses) == 0 {
		return nil, errors.New("the network has no layer with edges, want at least one")
	}
	return n, nil
}

func newBuilt(body *Group) (*built, error) {
	g, err := GraphOf(body)
	if err != nil {
		return nil, err
	}
	b := &built{Graph: g, hasOpaque: slices.ContainsFunc(g.Nodes, isOpaque), isFeedForward: !g.Inputs[0].HasTime()}
	values := 0.0
	for _, node := range g.Nodes {
		if g.Inputs[0].HasTime() {
			if err := checkFrameByFrame(node); err != nil {
				return nil, err
			}
		}
		_, recurs := node.Op.(ops.Recur)
		b.isFeedForward = b.isFeedForward && !node.MixesSamples() && !recurs && node.Out[0].IsFlat()
		values += float64(node.Out[0].Width())
	}
	return b, memory.Check("the network", 4*kernel.Width*values)
}

// checkFrameByFrame refuses a node that would give another result when a sequence comes in chunks, or a frame at a time.
func checkFrameByFrame(n *ops.Node) error {
	_, recurs := n.Op.(ops.Recur)
	inTime := slices.ContainsFunc(n.In, func(v *ops.Value) bool { return v.IsComputed() && v.HasTime() })
	isAfterTime := func(v *ops.Value) bool { return v.IsComputed() && v.From != nil && !v.HasTime() }
	switch {
	case n.MixesSamples():
		return fmt.Errorf("layer %q lets the samples of a batch affect each other, as batch normalization does and any "+
			"layer with only Apply may: in a network that takes sequences, want one that takes each by itself", n.Name)
	case inTime && recurs && n.In[ops.RecurState] == nil:
		return fmt.Errorf("layer %q has a recurrence over sequences without a state: want one from ops.Builder.State", n.Name)
	case inTime && slices.ContainsFunc(n.In, isAfterTime):
		return fmt.Errorf("layer %q combines each frame with a value of the whole sequence, which is not known until "+
			"its end: want a value for each frame", n.Name)
	}
	return nil
}

// build returns the graph for the network's present settings.
func (n *Network) build() (*built, error) {
	settings, err := n.settings()
	b := n.built.Load()
	if err != nil || b.settings == settings {
		return b, err
	}
	next, err := newBuilt(n.body)
	if err != nil {
		return b, err
	}
	next.settings = settings
	n.built.Store(next)
	return next, nil
}

// Graph returns the network as a graph of operations, without the [Head] of its loss. The graph follows the network's
// weights and edges, and must not be changed.
func (n *Network) Graph() (*ops.Graph, error) {
	b, err := n.build()
	return b.Graph, err
}

func (n *Network) checkLayerNames() error {
	names := map[string]bool{}
	for _, l := range within(n.body)[1:] {
		if err := checkName(l.Name()); err != nil {
			return err
		}
		if names[l.Name()] {
			return fmt.Errorf("two layers are named %q, want each name once", l.Name())
		}
		names[l.Name()] = true
	}
	return nil
}

// settings returns a text that changes with the loss, and with the exported fields of what comes from other
// packages. A graph holds those as constants, so it must then be built anew.
func (n *Network) settings() (string, error) {
	if n.foreign == nil && inTiles(n.loss) != nil {
		return n.lossText, nil
	}
	return fieldsOf(n.lossText, n.loss, n.foreign, heldBy(n.foreign))
}

// inOrderOf returns the synapses of each layer of a circuit.
func inOrderOf(c *graph.Circuit, params []*Param) []*Synapses {
	named := map[string]*Synapses{}
	for _, s := range synapsesOf(params) {
		named[s.name] = s
	}
	return lists.Map(c.Layers, func(l *graph.Layer) *Synapses { return named[l.Name] })
}

// Inputs returns the number of features in a sample, or in a frame of a sequence.
func (n *Network) Inputs() int { return n.body.Inputs() }

// Outputs returns the number of classes or predicted values.
func (n *Network) Outputs() int { return n.body.Outputs() }

// Loss returns the loss that the network is trained with.
func (n *Network) Loss() Loss { return n.loss }

// SetLoss gives the network another loss, and with it that loss's [Head].
func (n *Network) SetLoss(loss Loss) error {
	if err := checkLoss(loss, n.Outputs()/max(n.Info.Tokens, 1)); err != nil {
		return err
	}
	if n.EveryStep() && inTiles(loss) == nil {
		return fmt.Errorf("the loss is %s, from another package: for a target at each step, want one of this package's", LossName(loss))
	}
	n.loss, n.lossText = loss, fmt.Sprintf("%#v", loss)
	return nil
}

// Layers returns the layers in order.
func (n *Network) Layers() []Layer { return n.body.Layers() }

// Synapses returns the edges of each layer that has some, in the order of the
// layers of [Network.Circuit].
func (n *Network) Synapses() []*Synapses { return slices.Clone(n.synapses) }

// Params returns the parameters of all layers, frozen ones included.
func (n *Network) Params() []*Param { return n.body.Params() }

// Circuit returns the network as one graph. It shares the network's weights,
// and describes it until the next rewiring.
func (n *Network) Circuit() *graph.Circuit {
	g, _ := n.Graph() // or the last that could be built, and training reports why
	return circuitOf(g)
}

// Apply adds all layers to the graph of x, a float32 [batch, inputs] matrix.
// The result is the last layer's output, without a softmax. This is faster than
// applying the layers one by one.
func (n *Network) Apply(x *gorgonia.Node) (*gorgonia.Node, error) {
	if err := n.checkCalibrated(); err != nil {
		return nil, err
	}
	return apply(n.body, x, n.Threads)
}

func (n *Network) fits(set *samples.Set) error {
	if err := n.takes(set); err != nil {
		return err
	}
	if !set.HasTargets() {
		return errors.New("the samples have no targets, want some to train or score on")
	}
	if set.Tokens() > 0 {
		return n.fitsTokens(set)
	}
	if set.Outputs() == n.Outputs() || n.IsBinary() && len(set.Classes()) == 2 {
		return nil
	}
	return fmt.Errorf("the samples have %d classes or targets, want the %d outputs of layer %q; "+
		"in Go, WithHead gives a classifier other classes, and SetClasses takes one output for two",
		set.Outputs(), n.Outputs(), n.body.parts[len(n.body.parts)-1].Name())
}

// fitsTokens is fits for a set that has a label for each token.
func (n *Network) fitsTokens(set *samples.Set) error {
	if set.Tokens()*set.Outputs() != n.Outputs() {
		return fmt.Errorf("the samples have %d tokens of %d classes, want a network with an output for each, and not %d",
			set.Tokens(), set.Outputs(), n.Outputs())
	}
	if imported, _ := n.Source(); imported != nil && n.Info.Tokens != set.Tokens() {
		return fmt.Errorf("the samples have a label for each of %d tokens, and the imported network does not know of those: "+
			"call SetTokens", set.Tokens())
	}
	if inTiles(n.loss) == nil {
		return fmt.Errorf("the loss is %s, from another package: for a label at each token, want one of this package's",
			LossName(n.loss))
	}
	return checkLoss(n.loss, set.Outputs())
}

// takes is fits for the features alone.
func (n *Network) takes(set *samples.Set) error {
	if set == nil || set.Len() == 0 {
		return errors.New("the set has no samples, want at least one")
	}
	if got, want := kindOfSamples(set.IsSequences(), set.EveryStep()), kindOfSamples(n.TakesSequences(), n.EveryStep()); got != want {
		return fmt.Errorf("the samples are %s, want %s", got, want)
	}
	if set.Features() != n.Inputs() {
		return fmt.Errorf("the samples have %d features, want the %d inputs of layer %q", set.Features(), n.Inputs(), n.body.parts[0].Name())
	}
	return nil
}

// TakesSequences reports whether the network has a layer with [Dynamics.Series].
func (n *Network) TakesSequences() bool { return n.built.Load().Inputs[0].HasTime() }

// EveryStep reports whether it takes sequences, and gives outputs for each of their frames.
func (n *Network) EveryStep() bool { return n.built.Load().Outputs[0].HasTime() }

func kindOfSamples(sequences, everyStep bool) string {
	switch {
	case everyStep:
		return "sequences with a target for each step"
	case sequences:
		return "sequences with one target each"
	}
	return "no sequences"
}

var errSequences = errors.New("the network takes sequences, and so no fixed number of features: want train.Fit, Predict, PredictSet or NewSimulation")

// inputShape returns the image that the network's first layer of images takes, if values come to it as they are.
func (n *Network) inputShape() []int {
	for _, node := range n.built.Load().Nodes {
		switch op := node.Op.(type) {
		case ops.Scale:
			continue
		case ops.Reshape:
			if len(op.Shape) == 3 {
				return slices.Clone(op.Shape)
			}
		}
		break
	}
	return nil
}
