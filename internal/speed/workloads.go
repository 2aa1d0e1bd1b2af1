package speed

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

const pixels, classes = 784, 10

// Workloads returns the names of the standard workloads. [Find] also takes
// other densities and sizes in these patterns.
func Workloads() []string {
	var names []string
	for _, shape := range []string{"300-100", "4x300"} {
		for _, density := range []string{"1.0", "0.1", "0.02"} {
			names = append(names, "mlp-"+shape+"-d"+density)
		}
	}
	return append(names, "rnn-1194-26268", "rnn-1194-266200", "rnn-369-3888", "rnn-177-3964", "rnn-127978-2613129", "maze")
}

// A Workload is a network and a batch size.
type Workload struct {
	name  string
	batch int
	build func(randomSeed uint64) (*layers.Network, error)
}

var hiddenSizes = map[string][]int{"mlp-300-100": {300, 100}, "mlp-4x300": {300, 300, 300, 300}}

// Find returns the workload of the given name.
func Find(name string) (Workload, error) {
	if name == "maze" {
		return Workload{name: name}, nil
	}
	shape, suffix, _ := strings.Cut(name, "-d")
	if density, err := strconv.ParseFloat(suffix, 64); err == nil && hiddenSizes[shape] != nil && 0 < density && density <= 1 {
		return Workload{name, 128, func(randomSeed uint64) (*layers.Network, error) { return mlp(hiddenSizes[shape], density, randomSeed) }}, nil
	}
	var neurons, edges int
	if _, err := fmt.Sscanf(name, "rnn-%d-%d", &neurons, &edges); err == nil && name == fmt.Sprintf("rnn-%d-%d", neurons, edges) {
		batch := 256
		if neurons > 10_000 {
			batch = 32
		}
		return Workload{name, batch, func(randomSeed uint64) (*layers.Network, error) { return rnn(neurons, edges, randomSeed) }}, nil
	}
	return Workload{}, fmt.Errorf("unknown workload %q, want one of %s", name, strings.Join(Workloads(), ", "))
}

// mlp differs from models.MLP in placing edges uniformly, so that rows vary in
// length, which is the harder case for the kernels.
func mlp(hidden []int, density float64, randomSeed uint64) (*layers.Network, error) {
	sizes := slices.Concat([]int{pixels}, hidden, []int{classes})
	var chain []layers.Layer
	for i, out := range sizes[1:] {
		edges := int(math.Round(density * float64(sizes[i]*out)))
		wiring, err := graph.Random(sizes[i], out, edges, seed.Stream(randomSeed, "wiring", i))
		if err != nil {
			return nil, err
		}
		config := layers.Config{Name: fmt.Sprint("layer", i), Wiring: wiring, Seed: randomSeed}
		if i < len(hidden) {
			config.Activation = layers.ReLU
		}
		layer, err := layers.NewSparse(config)
		if err != nil {
			return nil, err
		}
		chain = append(chain, layer)
	}
	return layers.NewNetwork(layers.CrossEntropy, chain...)
}

// rnn is 25 steps on random wiring with a dense read-out, behind an encoder if it is small.
func rnn(neurons, edges int, randomSeed uint64) (*layers.Network, error) {
	wiring, err := graph.Random(neurons, neurons, edges, seed.Stream(randomSeed, "wiring"))
	if err != nil {
		return nil, err
	}
	config := models.Config{Seed: randomSeed}
	if neurons == 369 { // the worm's size, so its number of sensory neurons
		for n := range 136 {
			config.InputNeurons = append(config.InputNeurons, n)
		}
	}
	return models.Recurrent(&graph.Graph{Wiring: wiring}, config)
}
