// Package source holds the graph of an ONNX file as plain data, and builds Coppice's operations from it.
// Most programs need only package onnx, or package onnx/serving. This one links neither Gorgonia nor protobuf.
//
// A file may leave lengths open and compute with them. So its graph is built anew for each shape of the inputs: a row
// of a table takes each node, and whatever depends only on constants and shapes is computed on the way. One call of the
// file becomes one sample. That keeps the file's own layout, wherever its batch is.
//
// An imported model keeps its [Graph], with parameters in place of the weights. Its export is that graph again.
//
// A tensor is a view: reshaping, transposing, slicing and broadcasting only change strides, as in NumPy. One node
// copies the elements if an operation needs them in order, so the transpositions around a convolution or between the
// heads of attention cancel.
//
// An activation is recognized by its values. Each chain of elementwise nodes is also run on some 350 numbers, and
// compared with the table of activations. Layer normalization and attention are recognized by their nodes.
package source

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Graph is that of a file.
type Graph struct {
	Opset   int    `json:"opset"`
	Inputs  []Port `json:"inputs"`
	Outputs []Port `json:"outputs"`
	// Nodes come after those that they read from.
	Nodes     []Node              `json:"nodes"`
	Constants map[string]Constant `json:"constants"`
	// Weights lists the parameters, which hold the elements of the constants without data.
	Weights  []Weight          `json:"weights,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// A Port is an input or an output.
type Port struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Dims is nil if the file does not say how many axes there are.
	Dims []Dim `json:"dims"`
}

// A Dim is the length of an axis. That is 0 if it is open, and it may then have a name.
type Dim struct {
	Length int    `json:"length,omitempty"`
	Name   string `json:"name,omitempty"`
}

func (d Dim) String() string {
	if d.Length > 0 {
		return fmt.Sprint(d.Length)
	}
	return cmp.Or(d.Name, "any")
}

func (p Port) String() string {
	if p.Dims == nil {
		return fmt.Sprint(p.Type, " of any shape")
	}
	return fmt.Sprintf("%s [%s]", p.Type, strings.Join(lists.Map(p.Dims, Dim.String), " "))
}

// Fits reports whether a shape has the port's axes and fixed lengths.
func (p Port) Fits(shape []int) bool {
	fits := func(d Dim, length int) bool { return length >= 0 && (d.Length == 0 || d.Length == length) }
	return p.Dims == nil || slices.EqualFunc(p.Dims, shape, fits)
}

// A Node applies an operator. An input or output that is left out has the empty name.
type Node struct {
	Name       string               `json:"name,omitempty"`
	Op         string               `json:"op"`
	In         []string             `json:"in"`
	Out        []string             `json:"out"`
	Attributes map[string]Attribute `json:"attributes,omitempty"`
}

func (n Node) String() string {
	return fmt.Sprintf("%.80s in node %.80q", strings.Trim(fmt.Sprintf("%q", n.Op), `"`), cmp.Or(n.Name, cmp.Or(n.Out...)))
}

// An Attribute is a setting of a node. Kind is ONNX's number for its type.
type Attribute struct {
	Kind  int32    `json:"kind"`
	Ints  []int64  `json:"ints,omitempty"`
	Texts []string `json:"texts,omitempty"`
	// Numbers has its floats, or its tensor.
	Numbers *Constant `json:"numbers,omitempty"`
}

// Tidied returns the graph with only what its outputs depend on, and each node after those that it reads from.
// Some exporters do not sort them.
func (g *Graph) Tidied() *Graph {
	tidy, makers := *g, map[string]int{}
	for i, n := range g.Nodes {
		for _, name := range n.Out {
			makers[name] = i
		}
	}
	delete(makers, "")
	tidy.Nodes, tidy.Constants = nil, map[string]Constant{}
	isVisited, isSorted := make([]bool, len(g.Nodes)), true
	var needed []int
	var visit func(name string, reader int)
	visit = func(name string, reader int) {
		if c, ok := g.Constants[name]; ok {
			tidy.Constants[name] = c
		}
		i, ok := makers[name]
		isSorted = isSorted && (!ok || i < reader)
		if ok && !isVisited[i] {
			isVisited[i] = true
			for _, input := range g.Nodes[i].In {
				visit(input, i)
			}
			needed = append(needed, i)
		}
	}
	for _, p := range g.Outputs {
		visit(p.Name, len(g.Nodes))
	}
	if isSorted {
		slices.Sort(needed)
	}
	tidy.Nodes = lists.Pick(g.Nodes, needed)
	return &tidy
}

// clone returns a copy whose lists of nodes, of their inputs and of constants may be changed.
func (g *Graph) clone() *Graph {
	own := *g
	own.Nodes, own.Constants = slices.Clone(g.Nodes), maps.Clone(g.Constants)
	for i := range own.Nodes {
		own.Nodes[i].In = slices.Clone(own.Nodes[i].In)
	}
	return &own
}

// names returns those of all tensors.
func (g *Graph) names() map[string]bool {
	isTaken := map[string]bool{}
	ofNodes := lists.Flat(g.Nodes, func(n Node) []string { return n.Out })
	for _, name := range slices.Concat(Names(g.Inputs), slices.Collect(maps.Keys(g.Constants)), ofNodes) {
		isTaken[name] = true
	}
	return isTaken
}

// freshName returns a name, with a number after it if it is taken. It notes the result as taken.
func freshName(isTaken map[string]bool, name string) string {
	fresh := name
	for i := 2; isTaken[fresh]; i++ {
		fresh = fmt.Sprint(name, "_", i)
	}
	isTaken[fresh] = true
	return fresh
}

// Names returns those of some ports.
func Names(ports []Port) []string { return lists.Map(ports, func(p Port) string { return p.Name }) }
