package layers_test

import (
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/layers/ops"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This block multiplies some values by their gates, and passes the gates on as well.
func ExampleNewGraph() {
	values := must(layers.NewSparse(layers.Config{Name: "values", Inputs: 784, Outputs: 32}))
	gates := must(layers.NewSparse(layers.Config{Name: "gates", Inputs: 784, Outputs: 32, Activation: layers.Sigmoid}))
	row := layers.Operand{Shape: []int{32}}
	product := must(layers.NewOperation("gated", ops.Binary{Operator: ops.Multiply}, row, row))
	both := must(layers.NewOperation("both", ops.Concat{Axis: 1}, row, row))
	block := must(layers.NewGraph("block",
		layers.Step{Layer: values, From: []string{layers.GraphInput}},
		layers.Step{Layer: gates, From: []string{layers.GraphInput}},
		layers.Step{Layer: product, From: []string{"values", "gates"}},
		layers.Step{Layer: both, From: []string{"gated", "gates"}}))
	fmt.Println(block.Inputs(), block.Outputs())
	// Output: 784 64
}

// This network classifies signals of 6 channels and 128 steps.
func ExampleNewConv() {
	signal := layers.Image{Channels: 6, Height: 1, Width: 128}
	window := layers.Window{Size: [2]int{1, 5}, Stride: [2]int{1, 2}, Padding: [4]int{0, 2, 0, 2}}
	conv := must(layers.NewConv(layers.Config{Name: "conv", Outputs: 32, Budget: graph.Density(0.2), NoBias: true},
		layers.Convolution{Input: signal, Window: window}))
	net := must(layers.NewNetwork(layers.CrossEntropy, conv,
		must(layers.NewChannelNorm("norm", layers.Normalization{Input: conv.Output(), Activation: layers.ReLU})),
		must(layers.NewPool("pool", layers.Pooling{Input: conv.Output(), Average: true})),
		must(layers.NewSparse(layers.Config{Name: "output", Inputs: 32, Outputs: 4}))))
	fmt.Println(net.Circuit().Size().MultiplyAdds) // 192 weights at 64 places, and 128 more
	// Output: 12416
}

// This layer reads 20 steps of 3 channels in both directions.
func ExampleNewLSTM() {
	c := layers.Config{Name: "forward", Inputs: 3, Outputs: 64, Budget: graph.Density(0.2)}
	forward := must(layers.NewLSTM(c, layers.Timing{Steps: 20}))
	c.Name = "backward"
	backward := must(layers.NewLSTM(c, layers.Timing{Steps: 20, Reverse: true}))
	both := must(layers.NewJoin("both", forward, backward))
	fmt.Println(both.Inputs(), both.Outputs())
	// Output: 60 128
}

// This tagger gives each of 32 words one of 9 classes. Its attention takes the ids as a second input, and hides each word whose id is 0.
func ExampleNewAttention() {
	table := must(layers.NewEmbedding(layers.Config{Name: "words", Inputs: 500, Outputs: 64}))
	attention := must(layers.NewAttention(
		layers.Config{Name: "attention", Inputs: 64, Budget: graph.Density(0.2)},
		layers.Attending{Tokens: 32, Heads: 4, Padded: true}))
	encoder := must(layers.NewGraph("encoder",
		layers.Step{Layer: must(layers.NewEachToken("embedding", 32, table)), From: []string{layers.GraphInput}},
		layers.Step{Layer: attention, From: []string{"embedding", layers.GraphInput}}))
	output := must(layers.NewSparse(layers.Config{Name: "output", Inputs: 64, Outputs: 9}))
	net := must(layers.NewNetwork(layers.CrossEntropy, encoder, must(layers.NewEachToken("head", 32, output))))
	fmt.Println(net.Inputs(), net.Outputs())
	// Output: 32 288
}

// Each tower takes one of a sample's two inputs.
func ExampleNewInput() {
	inputs := datasets.Inputs{{Name: "left", Shape: []int{2}}, {Name: "right", Shape: []int{2}}}
	tower := func(name string) layers.Layer {
		hidden := must(layers.NewSparse(layers.Config{Name: name + "-hidden", Inputs: 2, Outputs: 16, Activation: layers.ReLU}))
		return must(layers.NewSequence(name+"-tower", must(layers.NewInput(inputs, name)), hidden))
	}
	towers := must(layers.NewJoin("towers", tower("left"), tower("right")))
	fmt.Println(towers.Inputs(), towers.Outputs())
	// Output: 4 32
}
