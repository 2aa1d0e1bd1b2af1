package experiment

import (
	"context"
	"os"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
)

// LoadModel loads a model file, a checkpoint, or the model in a run folder. It refuses a
// folder whose model is older than a run that has begun there.
func LoadModel(path string) (*layers.Network, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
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
	if options != (graphfile.Options{}) {
		return nil, graphfile.Summary{}, check.Usagef("%s is a model, so the flags that say how to read a wiring file do not apply", path)
	}
	net, err := LoadModel(path)
	if err != nil {
		return nil, graphfile.Summary{}, err
	}
	c := net.Circuit()
	g, _, err := c.Graph()
	return g, graphfile.Summary{Format: "model", Records: c.Size().Edges}, err
}

// readGraph is LoadGraph, with notes on how the file was read.
func (n *notebook) readGraph(ctx context.Context, path string, how graphfile.Options) (*graph.Graph, error) {
	g, s, err := LoadGraph(ctx, path, how)
	if err != nil {
		return nil, err
	}
	n.add("wiring: %d neurons and %d edges from %d records; %d left out, %d repeats summed", g.Len(), g.Wiring.Len(), s.Records, s.Skipped, s.Repeats)
	for _, note := range s.Notes {
		n.add("wiring: %s", note)
	}
	return g, nil
}
