package experiment

import (
	"context"
	"os"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
)

// isModel reports whether a path names a model file or a run folder.
func isModel(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || strings.HasSuffix(strings.ToLower(path), ".safetensors")
}

// LoadGraph reads a wiring file or, from a model file or run folder, the
// network's budgeted layers.
func LoadGraph(ctx context.Context, path string, options graphfile.Options) (*graph.Graph, graphfile.Summary, error) {
	if !isModel(path) {
		return graphfile.Read(ctx, path, options)
	}
	net, err := LoadModel(path)
	if err != nil {
		return nil, graphfile.Summary{}, err
	}
	c := net.Circuit()
	g, _, err := c.Graph()
	return g, graphfile.Summary{Format: "model", Records: c.Size().Edges}, err
}
