package layers

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/lists"
)

// HoldValues keeps Gorgonia's tape machine from overwriting any node of a graph. Call it after gorgonia.Grad,
// and before you make the machine. The graphs that Coppice builds have it already.
//
// The machine reuses the memory of a node once no op reads it, and overlooks that the result of Reshape shares
// its memory with its operand. So an op on one of them can change the other, and with it a value or a gradient.
func HoldValues(g *gorgonia.ExprGraph) error {
	_, err := hold(g, heldByUser)
	return err
}

// heldByUser names the ops of HoldValues.
const heldByUser = "@held values"

// checkHeld refuses a user's graph whose values are not held, if the way to its loss has a reshape that could spoil one.
// That which broadcasts a variable, such as a bias, cannot.
func checkHeld(loss *gorgonia.Node) error {
	if slices.ContainsFunc(opsIn(loss.Graph()), func(o *op) bool { return o.name == heldByUser }) {
		return nil
	}
	for _, node := range inOrder(loss.Graph().ExactSubgraphRoots(loss)) {
		for _, operand := range childrenOf(node) {
			if stockType(operand) == "reshapeOp" && (stockType(node) != "repeatOp" || !childrenOf(operand)[0].IsVar()) {
				return fmt.Errorf("the graph has the stock op %v, whose memory the tape machine may overwrite: "+
					"want layers.HoldValues after gorgonia.Grad, and before the machine is made", operand.Op())
			}
		}
	}
	return nil
}

// hold returns a node that reads all of a graph's nodes after they have been computed, or none if no op is Gorgonia's.
func hold(g *gorgonia.ExprGraph, name string) (last gorgonia.Nodes, err error) {
	nodes := lists.Filter(inOrder(g), func(n *gorgonia.Node) bool { return n.Op() != nil && n.Type() != nil && !isStatement(n) })
	if !slices.ContainsFunc(nodes, func(n *gorgonia.Node) bool { _, own := n.Op().(*op); return !own }) {
		return nil, nil
	}
	const arity = 32 // which keeps the ops' types small
	// The first round waits for the nodes, and the second reads them.
	for some := range slices.Chunk(slices.Concat(nodes, nodes), arity) {
		reader := &op{name: name, scope: new(scope), do: func([]gorgonia.Value) (gorgonia.Value, error) { return gorgonia.NewF32(0), nil }}
		node, err := reader.apply(slices.Concat(last, some)...)
		if err != nil {
			return nil, err
		}
		last = gorgonia.Nodes{node}
	}
	return last, nil
}

func isStatement(n *gorgonia.Node) bool { return stockType(n) == "readOp" || stockType(n) == "letOp" }

// held returns the part of a graph that computes some nodes, with its values held.
func held(g *gorgonia.ExprGraph, roots gorgonia.Nodes) (*gorgonia.ExprGraph, error) {
	last, err := hold(g.ExactSubgraphRoots(roots...), "@hold")
	return g.ExactSubgraphRoots(slices.Concat(roots, last)...), err
}

// inOrder returns a graph's nodes in the order in which they were made.
func inOrder(g *gorgonia.ExprGraph) gorgonia.Nodes {
	return slices.SortedFunc(slices.Values(g.AllNodes()), func(a, b *gorgonia.Node) int { return cmp.Compare(a.ID(), b.ID()) })
}
