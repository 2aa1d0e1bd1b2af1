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
)

const pixels, classes = 784, 10

// Workloads returns the names of the standard workloads. [Find] also takes
// other densities in these patterns.
func Workloads() []string {
	var names []string
	for _, shape := range []string{"300-100", "4x300"} {
		for _, density := range []string{"1.0", "0.1", "0.02"} {
			names = append(names, "mlp-"+shape+"-d"+density)
		}
	}
	return names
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
	shape, suffix, _ := strings.Cut(name, "-d")
	if density, err := strconv.ParseFloat(suffix, 64); err == nil && hiddenSizes[shape] != nil && 0 < density && density <= 1 {
		return Workload{name, 128, func(randomSeed uint64) (*layers.Network, error) { return mlp(hiddenSizes[shape], density, randomSeed) }}, nil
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
