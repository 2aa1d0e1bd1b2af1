package experiment

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
)

// LoadModel loads a model file, a checkpoint, or the model in a run folder. It refuses a
// folder whose model is older than a run that has begun there.
func LoadModel(path string) (*layers.Network, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && strings.EqualFold(filepath.Ext(path), ".onnx") {
		return nil, check.Usagef("%s is an ONNX file, want a model: coppice import makes one of it", path)
	} else if err != nil || !info.IsDir() {
		return layers.Load(path)
	}
	model, err := runs.ModelIn(path)
	if err != nil {
		return nil, err
	}
	return layers.Load(model)
}

// LoadGraph reads a wiring file or, from a model file or run folder, the
// network's budgeted layers.
func LoadGraph(ctx context.Context, path string, options graphfile.Options) (*graph.Graph, graphfile.Summary, error) {
	if !runs.IsModel(path) {
		return graphfile.Read(ctx, path, options)
	}
	if options != (graphfile.Options{Synapses: options.Synapses, Group: options.Group}) || options.Synapses == "all" {
		return nil, graphfile.Summary{}, check.Usagef("%s is a model, so the flags that say how to read a wiring file do not apply", path)
	}
	net, err := LoadModel(path)
	if err != nil {
		return nil, graphfile.Summary{}, err
	}
	g, err := graphOf(net)
	if err == nil && options.Group != "" {
		g.Groups, err = g.Column(options.Group)
	}
	if err != nil {
		return nil, graphfile.Summary{}, err
	}
	summary := graphfile.Summary{Format: "model"}
	switch {
	case options.Synapses == "electrical" && g.Gaps == nil:
		return nil, summary, check.Usagef("--synapses is electrical, but %s has no gap junctions", path)
	case options.Synapses == "electrical":
		g.Wiring, g.Weights = g.Gaps.Wiring, g.Gaps.Weights
	case g.Gaps != nil:
		summary.Notes = []string{"left out the model's gap junctions; --synapses electrical gives those"}
	}
	g.Gaps, summary.Records = nil, g.Wiring.Len()
	return g, summary, nil
}

// graphOf returns a network's budgeted layers. If that is one of named recurrent neurons, they keep their order and their labels.
func graphOf(net *layers.Network) (*graph.Graph, error) {
	c := net.Circuit()
	if l := net.Recurrent(); l != nil && len(c.Budgeted()) == 1 && (l.Neurons().Names != nil || l.Dynamics().Cell == layers.Leaky) {
		g := l.Graph()
		g.Signs = nil // the weights have them
		return g, nil
	}
	g, _, err := c.Graph()
	return g, err
}

// splitKinds divides what --column declares between the table of data and the wiring file.
func (r *resolver) splitKinds() (ofData, ofWiring column.Kinds) {
	ofData, _ = column.Parse(r.Columns) // which its setting has checked
	ofWiring = column.Kinds{}
	for name, kind := range ofData {
		if r.Graph != "" && (!r.isTable() || strings.HasPrefix(name, graphfile.ColumnPrefix)) {
			ofWiring[name] = kind
			delete(ofData, name)
		}
	}
	return ofData, ofWiring
}

// readGraph is LoadGraph, with notes on how the file was read.
func (n *notebook) readGraph(ctx context.Context, path string, how graphfile.Options) (*graph.Graph, error) {
	how.GapsApart = !runs.IsModel(path)
	g, s, err := LoadGraph(ctx, path, how)
	if err != nil {
		return nil, err
	}
	n.add("wiring: %d neurons and %d edges from %d records; %d left out, %d repeats summed", g.Len(), g.Wiring.Len(), s.Records, s.Skipped, s.Repeats)
	if g.Gaps != nil {
		n.add("wiring: beside those edges, %d pairs of neurons have gap junctions", len(lists.Filter(g.Gaps.Wiring.Edges(), func(e graph.Edge) bool {
			return e.Source < e.Target
		})))
	}
	for _, note := range s.Notes {
		n.add("wiring: %s", note)
	}
	return g, nil
}
