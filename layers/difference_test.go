package layers_test

import (
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestADifferenceIsTheChangeSinceTheFrameBefore(t *testing.T) {
	same := Must(layers.NewSparse(layers.Config{Name: "same", Inputs: 3, Outputs: 3}))
	copy(same.Weights().Values(), []float32{1, 0, 0, 0, 1, 0, 0, 0, 1})
	net := Must(layers.NewNetwork(layers.SquaredError, Must(layers.NewDifference("change", 3, []int{0, 2})), same))
	loaded := Must(layers.Unmarshal(Must(net.MarshalBinary())))
	frames := [][]float32{{100, 5, -7, 103, 6, -7, 101, 7, -2}}
	want := []float32{0, 5, 0, 3, 6, 0, -2, 7, 5}
	Near(t, "the network's", Must(loaded.Predict(frames))[0], want, 0)
	Near(t, "the served model's", Must(Must(net.Serve()).Predict(frames))[0], want, 0)
	Fails(t, Err(layers.NewDifference("change", 3, []int{2, 0})), "ascending")
}

func TestARecentSizeIsTheMeanMagnitudeSoFar(t *testing.T) {
	same := Must(layers.NewSparse(layers.Config{Name: "same", Inputs: 2, Outputs: 2}))
	copy(same.Weights().Values(), []float32{1, 0, 0, 1})
	net := Must(layers.NewNetwork(layers.SquaredError, Must(layers.NewRecentSize("size", 2, []int{1})), same))
	loaded := Must(layers.Unmarshal(Must(net.MarshalBinary())))
	frames := [][]float32{{9, 0, -9, -4, 9, 5}}
	want := []float32{1, 0, 1, 2, 1, 3}
	Near(t, "the network's", Must(loaded.Predict(frames))[0], want, 1e-6)
	Near(t, "the served model's", Must(Must(net.Serve()).Predict(frames))[0], want, 1e-6)
}
