// Scores prints small networks with their losses, gradients and pruning results as JSON, for
// scripts/python/check_methods.py to compare with PyTorch.
package main

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit" //nolint:revive,staticcheck // as in the tests
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

const samples, features, classes = 45, 12, 3

func sparse(name string, in, out int, a layers.Activation) layers.Layer {
	return Must(layers.NewSparse(layers.Config{Name: name, Inputs: in, Outputs: out, Budget: graph.Density(0.7), Activation: a, Seed: 1}))
}

func conv(name string, in layers.Image, filters, groups int, a layers.Activation, w layers.Window) *layers.Conv {
	c := layers.Config{Name: name, Outputs: filters, Budget: graph.Density(0.7), Activation: a, Seed: 1}
	return Must(layers.NewConv(c, layers.Convolution{Input: in, Window: w, Groups: groups}))
}

var networks = map[string]func() []layers.Layer{
	"mlp": func() []layers.Layer {
		return []layers.Layer{sparse("a", features, 16, layers.ReLU), sparse("b", 16, 8, layers.ReLU), sparse("out", 8, classes, "")}
	},
	"branches": func() []layers.Layer {
		return []layers.Layer{
			sparse("a", features, 10, ""), Must(layers.NewBatchNorm("bn", 10)), Must(layers.NewFunction("f", 10, layers.LeakyReLU)),
			Must(layers.NewResidual("res", Must(layers.NewLayerNorm("ln", 10)), sparse("b", 10, 10, layers.GELU))),
			Must(layers.NewJoin("join", sparse("c", 10, 4, layers.Tanh), sparse("d", 10, 5, layers.Sigmoid))), sparse("out", 9, classes, ""),
		}
	},
	"convolutional": func() []layers.Layer {
		image := layers.Image{Channels: 2, Height: 2, Width: 3}
		a := conv("a", image, 6, 1, layers.ReLU, layers.Window{Size: [2]int{2, 3}, Padding: [4]int{3, 4, 2, 6}})
		b := conv("b", a.Output(), 6, 2, "", layers.Window{Size: [2]int{3, 2}, Dilation: [2]int{1, 2}, Padding: [4]int{1, 1, 1, 1}})
		norm := Must(layers.NewChannelNorm("bn", layers.Normalization{Input: b.Output(), Activation: layers.ReLU}))
		most := Must(layers.NewPool("most", layers.Pooling{Input: b.Output(), Window: layers.Square(3, 2, 1)}))
		c := conv("c", most.Output(), 5, 1, layers.GELU, layers.Window{Size: [2]int{2, 3}, Stride: [2]int{1, 2}, Padding: [4]int{0, 1, 0, 1}})
		mean := Must(layers.NewPool("mean", layers.Pooling{Input: c.Output(), Window: layers.Square(2, 1, 1), Average: true}))
		return []layers.Layer{a, Must(layers.NewResidual("res", b, norm)), most, c, mean, sparse("out", mean.Outputs(), classes, "")}
	},
	"recurrent": func() []layers.Layer {
		c := layers.Config{Name: "a", Inputs: features, Outputs: features, Budget: graph.Density(0.3), Seed: 1}
		return []layers.Layer{Must(layers.NewRecurrent(c, layers.Dynamics{Steps: 4})), sparse("out", features, classes, "")}
	},
}

func build(name string, loss layers.Loss) *layers.Network {
	net := Must(layers.NewNetwork(loss, networks[name]()...))
	for i, p := range net.Params() {
		for k, noise := range Normal(Rand(uint64(i)), len(p.Values())) {
			p.Values()[k] += 0.1 * noise
		}
	}
	return net
}

// full returns values with zeros for the absent edges.
func full(w *graph.Wiring, values []float32) []float32 {
	if w == nil {
		return values
	}
	cells := make([]float32, w.Possible())
	for i, e := range w.All() {
		cells[e.Target*w.Sources()+e.Source] = values[i]
	}
	return cells
}

func byName(net *layers.Network, of func(*layers.Param) []float32) map[string][]float32 {
	all := map[string][]float32{}
	for _, p := range net.Params() {
		if values := of(p); values != nil {
			all[p.Name()] = slices.Clone(full(p.Wiring(), values))
		}
	}
	return all
}

// threeSteps are those of plain gradient descent on all samples.
func threeSteps(set *datasets.Set, callbacks ...train.Callback) train.Config {
	return train.Config{
		Epochs: 3, BatchSize: set.Len(), Optimizer: &train.SGD{Rate: 0.1},
		Validation: train.Off, ClipNorm: train.Off, Callbacks: callbacks,
	}
}

func fit(net *layers.Network, set *datasets.Set, callbacks ...train.Callback) *layers.Network {
	Must(train.Fit(context.Background(), net, datasets.Data{Train: set}, threeSteps(set, callbacks...)))
	return net
}

func scoresOf(name string, set *datasets.Set, score pruning.Score) (all map[string][]float32) {
	all = map[string][]float32{}
	fit(
		build(name, layers.CrossEntropy),
		set,
		pruning.To(graph.Density(0.25), pruning.Prune{When: pruning.At(0), Score: func(v *pruning.View) ([][]float32, error) {
			for i, scores := range Must(score(v)) {
				all[v.Layers[i].Name+".weight"] = full(v.Layers[i].Wiring, scores)
			}
			return pruning.Magnitude(v)
		}}),
	)
	return all
}

func describe(name string, set *datasets.Set) map[string]any {
	pruned := func(budget graph.Budget, s pruning.Strategy) any {
		return byName(
			fit(build(name, layers.CrossEntropy), set, &pruning.Pruner{Strategy: s, Budget: budget, Floor: train.Off}),
			(*layers.Param).Values,
		)
	}
	kept := build(name, layers.CrossEntropy).Circuit().Size().Edges / 4
	trained := fit(build(name, layers.CrossEntropy), set)
	operated := func(p pruning.Pruner, settings ...string) any {
		net := fit(build(name, layers.CrossEntropy), set)
		p.Strategy = Must(pruning.Methods().Make("sparsegpt", settings...))
		Must(0, p.PruneTrained(context.Background(), net, set, 1))
		return byName(net, (*layers.Param).Values)
	}
	student, config := build(name, layers.CrossEntropy), threeSteps(set)
	config.Teacher = &train.Teacher{Net: trained, Share: 0.7, Temperature: 3}
	Must(train.Fit(context.Background(), student, datasets.Data{Train: set}, config))
	return map[string]any{
		"start":                 byName(build(name, layers.CrossEntropy), (*layers.Param).Values),
		"trained":               byName(trained, (*layers.Param).Values),
		"predicted":             Must(trained.PredictSet(context.Background(), set)),
		"lamp":                  scoresOf(name, set, pruning.RelativeMagnitude),
		"grasp":                 scoresOf(name, set, pruning.GradientFlow),
		"obd":                   scoresOf(name, set, pruning.Saliency),
		"wanda":                 scoresOf(name, set, pruning.Signal),
		"movement":              pruned(graph.Edges(kept), pruning.Movement{When: pruning.At(1)}),
		"2:4":                   pruned(graph.Budget{}, pruning.Pattern{N: 2, M: 4, When: pruning.At(1)}),
		"iterative-snip":        pruned(graph.Edges(kept), pruning.Prune{Score: pruning.Sensitivity, When: pruning.At(0), Rounds: 5}),
		"sparsegpt":             operated(pruning.Pruner{Budget: graph.Edges(2 * kept), Spread: graph.Uniform}, "bias=false"),
		"sparsegpt with biases": operated(pruning.Pruner{Budget: graph.Edges(2 * kept), Spread: graph.Uniform}),
		"sparsegpt 2:4":         operated(pruning.Pruner{Block: Must(pruning.ParseBlock("2:4"))}, "bias=false"),
		"distilled":             byName(student, (*layers.Param).Values),
	}
}

func main() {
	rows, labels := Blobs(1, samples, features, classes)
	set, rng := Must(datasets.FromLabels(rows, labels, classes)), Rand(2)
	soft := lists.Map(labels, func(int) []float32 { a, b := rng.Float32()/2, rng.Float32()/2; return []float32{a, b, 1 - a - b} })
	softSet := Must(datasets.FromTargets(rows, soft))
	results := map[string]any{"x": rows, "labels": labels, "soft": soft}
	for name := range networks {
		results[name] = describe(name, set)
	}
	for name, c := range map[string]struct {
		layers.Loss
		*datasets.Set
	}{
		"soft targets": {layers.CrossEntropy, softSet}, "binary": {layers.BinaryCrossEntropy, softSet}, "huber": {layers.Huber{Delta: 0.4}, softSet},
		"weighted": {layers.WeightedCrossEntropy{Smoothing: 0.1, Weights: []float32{1, 5, 0.3}}, set},
	} {
		net := build("mlp", c.Loss)
		score := Must(Must(net.Compile(64, 1, 0)).Run(c.Set, lists.Indices(samples), 0))
		results[name] = map[string]any{
			"losses": []float64{score.Loss, Must(net.Evaluate(context.Background(), c.Set)).Loss}, "gradient": byName(net, (*layers.Param).Grad),
		}
	}
	Must(0, json.NewEncoder(os.Stdout).Encode(results))
}
