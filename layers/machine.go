package layers

import (
	"fmt"
	"regexp"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/layers/internal/tape"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A machine is a compiled Gorgonia graph from a batch to a loss and, if they were asked for, its gradients.
type machine struct {
	run      func() error
	bindings []binding
	trained  []trainedParam
	scopes   []*tape.Scope
	ops      []*tape.Op
	forward  *gorgonia.ExprGraph // up to the loss

	// loss and gradients are those of the last batch. There is a gradient for each that is trained.
	loss      func() (float64, error)
	gradients [][]float32
	// played has the graph's own gradients, which are those of one chunk.
	played [][]float32
	// correction is what the graph's gradients must be multiplied by, to be those of the mean loss.
	correction float32
	// replay, unless it is nil, runs the last batch again a chunk at a time, from the last chunk to the first.
	// It calls visit while the graph holds each.
	replay func(visit func(isLast bool)) error
}

// A trainedParam has a function that gives its gradient after a run.
type trainedParam struct {
	*Param
	gradient func() []float32
}

// A mode says how a run differs from a training step.
type mode struct {
	ops.Mode
	temperature float64 // or 0 for none
	// predicts runs a program's network as in prediction.
	predicts bool
}

// adopt notes what a graph holds. It returns the roots that give the gradients of some parameters.
func (m *machine) adopt(loss *gorgonia.Node, params, trained []*Param, watch bool) (roots gorgonia.Nodes, err error) {
	g := loss.Graph()
	forward := g.ExactSubgraphRoots(loss)
	m.bindings, m.ops, m.trained = bind(g, params), tape.OpsIn(forward), nil
	for _, b := range bind(g, trained) {
		grad := b.node.Deriv()
		if grad == nil {
			return nil, fmt.Errorf("%s has no gradient: want it among the nodes given to gorgonia.Grad, or frozen", b.name)
		}
		handOut, ok := tape.MeaningOf(grad).(tape.HandOut)
		if !ok {
			if handOut, err = keep(b, grad); err != nil {
				return nil, err
			}
		}
		m.trained, roots = append(m.trained, trainedParam{b.Param, handOut.Gradient}), append(roots, handOut.After)
	}
	m.scopes, m.forward, m.played, m.correction = tape.ScopesIn(g), forward, make([][]float32, len(m.trained)), 1
	if watch {
		roots = append(roots, watchProducts(forward, len(trained) > 0)...)
	}
	return append(roots, loss), nil
}

// keep copies a parameter's gradient, since a stock op's result may be shared, and later overwritten.
func keep(b binding, grad *gorgonia.Node) (tape.HandOut, error) {
	var kept []float32
	node, err := (&tape.Op{
		Name: b.name + " gradient", Scope: new(tape.Scope),
		Compute: func(in []gorgonia.Value) (gorgonia.Value, error) {
			values, err := tape.ElementsOf[float32](in[0], max(len(b.values), 1))
			if err != nil {
				return nil, err
			}
			kept = append(kept[:0], values...)
			return gorgonia.NewF32(0), nil
		},
	}).Apply(grad)
	return tape.HandOut{After: node, Gradient: func() []float32 { return kept[:len(b.values)] }}, err
}

func (m *machine) setMode(how mode) {
	for _, s := range m.scopes {
		s.Mode, s.Temperature = how.Mode, how.temperature
	}
}

// play runs the graph with the parameters' present memory.
func (m *machine) play() error {
	for _, b := range m.bindings {
		b.follow()
	}
	if err := m.run(); err != nil {
		return err
	}
	for i, p := range m.trained {
		m.played[i] = p.gradient()
	}
	return nil
}

// publish leaves each gradient with its parameter, after a run. If that has failed, it leaves none.
func (m *machine) publish(err error) error {
	for _, b := range m.bindings {
		b.grad = nil
	}
	for i := 0; err == nil && i < len(m.trained); i++ {
		m.trained[i].grad = m.gradients[i]
	}
	return err
}

// eachChunk is replay, or calls visit once if the graph holds the whole batch.
func (m *machine) eachChunk(visit func(isLast bool)) error {
	if m.replay == nil {
		visit(true)
		return nil
	}
	return m.replay(visit)
}

var stockKinks = regexp.MustCompile(`^(elemBinOp [<>=!]|elemUnaryOp (abs|sign|ceil|floor)|(maxOp|maxPoolOp|maxBetween|minBetween|dropoutOp) )`)

// checkSmooth refuses a graph with a stock op whose slope jumps, since that cannot be held on one side of the jump.
func checkSmooth(g *gorgonia.ExprGraph) error {
	for _, node := range g.AllNodes() {
		if stockKinks.MatchString(fmt.Sprint(tape.StockType(node), " ", node.Op())) {
			return fmt.Errorf("a Hessian-vector product needs a smooth slope, and the graph has the stock op %q: "+
				"want smooth ones, or layers.ReLU.Apply for a rectifier", node.Op())
		}
	}
	return nil
}
