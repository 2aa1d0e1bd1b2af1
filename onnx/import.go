// Package onnx exchanges networks with other programs, as ONNX files.
// A service that only runs such a file needs less: package onnx/serving.
//
// docs/onnx.md has the rules that every user needs. These are the finer ones.
//
// # Import
//
// Where the batch is fixed above 1, a sample is one row, if the graph takes each row by itself.
//
// Keras puts the channels last, as in 32 × 32 × 3. The features of such a model have the channels first, like all of
// Coppice's. predict takes shaped arrays in either order, and flat rows in the file's. Predict in Go takes only the
// channels first.
//
// A matrix that several nodes read stays tied, also through a Transpose. An exporter that folds constants may have made
// two copies of it, which then train apart; in PyTorch, do_constant_folding=False keeps them one.
//
// A file does not say which matrices were learned. If one is a fixed transform, such as the Fourier basis at the start
// of an audio model, give it the density 1 in --spread, and --freeze it.
//
// # Export
//
// A sparse layer with over 2²⁴ possible edges is written as a list of its edges.
//
// A recurrent layer is written step by step. An import of such a file is no recurrent layer, but a chain of steps with
// tied weights.
package onnx

import (
	"fmt"

	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/onnx/internal/protofile"
	"github.com/coppice-ml/coppice/onnx/source"
)

// Options say what an ONNX file does not.
type Options = source.Options

// Operators returns the names of the operators that [Import] knows, sorted.
func Operators() []string { return source.Operators() }

// Import reads a file as a network of one [layers.Imported]. Weights of zero become absent edges.
// The network's Info.Notes tell of each choice made. A file is bounded in what it can make the reader do.
func Import(path string, o Options) (*layers.Network, error) {
	im, err := protofile.Import(path, o)
	if err != nil {
		return nil, err
	}
	net, err := networkOf(im)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return net, nil
}

var lossOf = map[layers.Head]layers.BasicLoss{
	layers.Softmax: layers.CrossEntropy, layers.Logistic: layers.BinaryCrossEntropy, layers.Identity: layers.SquaredError,
}

func networkOf(im *source.Import) (*layers.Network, error) {
	l, err := layers.NewImported("onnx", im.Model, im.Values)
	if err != nil {
		return nil, err
	}
	net, err := layers.NewNetwork(lossOf[layers.Head(im.Head)], l)
	if err != nil {
		return nil, err
	}
	net.Info.Model, net.Info.Shape, net.Info.Classes, net.Info.Notes = "onnx", im.Shape, im.Classes, im.Notes
	if im.PixelMax > 0 {
		net.Info.Images = true
		net.Info.Schema = net.Schema()
		net.Info.Schema.PixelMax = im.PixelMax
	}
	return net, nil
}
