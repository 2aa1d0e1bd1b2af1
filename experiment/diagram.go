package experiment

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// diagramOf returns what is worth drawing of any agent. Of a network that is no bare one, it is the inputs, the outputs,
// and the neurons that have an edge.
func diagramOf(net *layers.Network, task evo.Task) (*graph.Graph, error) {
	if evo.IsBare(net) {
		body, err := evo.BodyOf(net)
		if err != nil {
			return nil, err
		}
		return diagram(body, task)
	}
	c := net.Circuit()
	g, neurons, err := c.Graph()
	if err != nil || g.Wiring.Len() == 0 {
		return g, err
	}
	g.Names = lists.Map(lists.Indices(g.Len()), g.Name)
	roles, ends := slices.Concat(task.Inputs, task.Outputs), slices.Concat(c.Inputs, drawnOutputs(c))
	if l := net.Recurrent(); l == nil || l.Neurons().Groups == nil {
		g.Groups = slices.Repeat([]string{"hidden"}, g.Len())
	}
	for i, n := range neurons {
		place := slices.Index(ends, n)
		if place < 0 {
			continue
		}
		if g.Groups[i] = "output"; place < len(c.Inputs) {
			g.Groups[i] = "input"
		}
		switch {
		case len(ends) != len(roles):
		case net.Recurrent() != nil && slices.Contains(net.Recurrent().Neurons().Names, g.Names[i]): // it takes its input directly
			g.Names[i] = fmt.Sprintf("%s (%s)", g.Names[i], roles[place])
		default:
			g.Names[i] = roles[place]
		}
	}
	wired := lists.Map(neurons, func(n int) bool { return slices.Contains(ends, n) })
	for _, e := range g.Wiring.All() {
		wired[e.Source], wired[e.Target] = true, true
	}
	return g.Subgraph(lists.Marked(wired))
}

// undrawn names the parts of an agent that act, and that no budget or diagram covers.
func undrawn(net *layers.Network) (parts []string) {
	for _, l := range net.Circuit().Layers {
		switch {
		case l.Electrical && l.Wiring.Len() > 0:
			parts = append(parts, "gap junctions")
		case l.Auxiliary && l.Name == "encoder":
			parts = append(parts, "encoder")
		case l.Auxiliary && l.Name == "output":
			parts = append(parts, "read-out")
		}
	}
	return parts
}

// drawnOutputs follows the outputs back through the auxiliary layers that merely pass each one on, such as those that clip it.
func drawnOutputs(c *graph.Circuit) []int {
	outputs := c.Outputs
	for _, l := range slices.Backward(c.Layers) {
		mixes := slices.ContainsFunc(l.Wiring.Edges(), func(e graph.Edge) bool { return e.Source != e.Target })
		if !l.Auxiliary || mixes || len(l.Sources) != len(outputs) || !slices.Equal(l.Targets, outputs) {
			break
		}
		outputs = l.Sources
	}
	return outputs
}

// diagram returns what is worth drawing of an agent: its inputs and outputs,
// named with their roles in the task, and the other neurons that have an edge.
func diagram(b evo.Body, task evo.Task) (*graph.Graph, error) {
	all := lists.Indices(b.Graph.Len())
	names, groups := lists.Map(all, b.Graph.Name), make([]string, len(all))
	for _, e := range b.Graph.Wiring.All() {
		groups[e.Source], groups[e.Target] = "hidden", "hidden"
	}
	cast := func(group string, neurons []int, roles []string) {
		for i, n := range neurons {
			if groups[n] = group; names[n] != roles[i] {
				names[n] = fmt.Sprintf("%s (%s)", names[n], roles[i])
			}
		}
	}
	cast("input", b.Inputs, task.Inputs)
	cast("output", b.Outputs, task.Outputs)

	var shown []int
	for n, group := range groups {
		if group != "" {
			shown = append(shown, n)
		}
	}
	wiring, err := b.Graph.Between(shown, shown) // all edges stay, and in their order
	return &graph.Graph{Wiring: wiring, Weights: b.Graph.Weights, Names: lists.Pick(names, shown), Groups: lists.Pick(groups, shown)}, err
}
