package plan

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Rule looks at one node, whose inputs are already those of the new graph. It returns a value that is to stand for
// the node's one output, or nil to keep the node.
type Rule func(e *Editor, n *ops.Node) *ops.Value

// rewrites are applied in this order, each to all nodes. None changes a result by more than rounding does.
var rewrites = []struct {
	name string
	rule Rule
}{
	{"drop what only training needs", dropIdentity},
	{"join reshapes", joinReshapes},
	{"fold a normalization into a convolution", foldNormIntoConv},
	{"make a normalization's constants linear", lowerNorm},
	{"make a scaling linear", lowerScale},
	{"make a selection linear", lowerGather},
	{"make arithmetic with a constant linear", lowerBinary},
	{"join reshapes", joinReshapes},
	{"merge linear functions", mergeLinears},
	{"fuse residual sums", fuseSum},
	{"fuse activations", FuseActivation},
}

// Rewrite returns a graph that gives the same outputs with less work. It does not change the given one.
func Rewrite(g *ops.Graph) (*ops.Graph, error) {
	for _, r := range rewrites {
		var err error
		if g, err = Apply(g, r.rule); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return g, dropUnreadNeurons(g)
}

// An Editor builds the graph that a rule makes of another.
type Editor struct {
	ops.Builder
	// reads counts at least those that each value of the new graph will have.
	reads map[*ops.Value]int
}

// Apply returns the graph that some rules make of another, in one pass. Each node goes to the first rule that takes it.
func Apply(g *ops.Graph, rules ...Rule) (*ops.Graph, error) {
	e := &Editor{reads: map[*ops.Value]int{}}
	reads, replaced := g.Reads(), map[*ops.Value]*ops.Value{}
	replace := func(old, by *ops.Value) {
		replaced[old] = by
		e.reads[by] += reads[old]
	}
	current := func(v *ops.Value) *ops.Value { return cmp.Or(replaced[v], v) }
	for _, v := range g.Inputs {
		replace(v, e.Graph.Input(v.Type))
	}
	for _, n := range g.Nodes {
		e.Name = n.Name
		seen := &ops.Node{Name: n.Name, Op: n.Op, In: lists.Map(n.In, current), Out: n.Out}
		out := []*ops.Value{nil}
		for i := 0; i < len(rules) && out[0] == nil; i++ {
			out[0] = rules[i](e, seen)
		}
		if out[0] == nil {
			out = e.AddAll(n.Op, seen.In...)
		}
		if err := e.Err(); err != nil {
			return nil, err
		}
		for i, v := range n.Out {
			replace(v, out[i])
		}
	}
	return e.Graph.For(lists.Map(g.Outputs, current)...), nil
}

// SoleSource returns the node that computes a value and its op, if that is an O and the value has only one reader.
func SoleSource[O ops.Op](e *Editor, v *ops.Value) (n *ops.Node, op O, ok bool) {
	if v.From == nil || e.reads[v] != 1 {
		return nil, op, false
	}
	op, ok = v.From.Op.(O)
	return v.From, op, ok
}
