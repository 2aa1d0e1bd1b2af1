package layers_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func matrix[T float32 | float64](g *G.ExprGraph, name string, rows, cols int, values []T) *G.Node {
	value := tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(values))
	return G.NewMatrix(g, value.Dtype(), G.WithName(name), G.WithShape(rows, cols), G.WithValue(value))
}

func widen(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

func numbers(v G.Value) []float64 {
	switch data := v.Data().(type) {
	case float32:
		return []float64{float64(data)}
	case float64:
		return []float64{data}
	case []float32:
		return widen(data)
	}
	return slices.Clone(v.Data().([]float64))
}

// differentiate returns a function that runs a graph, and returns the cost and its gradients.
func differentiate(cost *G.Node, wrt ...*G.Node) func() (float64, [][]float64) {
	values := make([]G.Value, len(wrt)+1)
	for i, n := range append(Must(G.Grad(cost, wrt...)), cost) {
		G.Read(n, &values[i])
	}
	machine := G.NewTapeMachine(cost.Graph())
	return func() (cost float64, grads [][]float64) {
		defer machine.Reset()
		Must(0, machine.RunAll())
		for _, v := range values[:len(wrt)] {
			grads = append(grads, numbers(v))
		}
		return numbers(values[len(wrt)])[0], grads
	}
}

// checkDifferences compares a sample of each gradient with a central difference. It passes
// over a value beside a kink, where the two sides disagree, but most must be compared.
func checkDifferences(t *testing.T, run func() (float64, [][]float64), inputs ...[]float32) {
	t.Helper()
	const h = 3e-3
	cost, grads := run()
	var sampled, compared int
	for k, values := range inputs {
		tolerance := 0.005 * (0.5 + max(slices.Max(grads[k]), -slices.Min(grads[k])))
		for _, i := range graph.Sample(len(values), 6, Rand(7)) {
			v := values[i]
			values[i] = v + h
			up, _ := run()
			values[i] = v - h
			down, _ := run()
			values[i] = v
			if sampled++; math.Abs(up-2*cost+down)/h > 2*tolerance {
				continue
			}
			if compared++; math.Abs((up-down)/(2*h)-grads[k][i]) > tolerance {
				t.Fatalf("gradient %d[%d] = %g, want %g", k, i, grads[k][i], (up-down)/(2*h))
			}
		}
	}
	if 2*compared < sampled {
		t.Fatalf("only %d of %d values could be compared", compared, sampled)
	}
}

var stockActivations = map[layers.Activation]func(*G.Node) (*G.Node, error){
	layers.Linear: func(x *G.Node) (*G.Node, error) { return x, nil },
	layers.ReLU:   G.Rectify, layers.Tanh: G.Tanh, layers.Sigmoid: G.Sigmoid,
}

type wiredLayer interface {
	layers.Layer
	Wiring() *graph.Wiring
}

// A denseTwin computes a layer with stock ops in float64, from a [sources, targets]
// matrix and a bias that is repeated for each sample.
type denseTwin func(x, w, bias *G.Node) *G.Node

// checkLayer checks a layer between stock ops, against differences and its twin.
func checkLayer(t *testing.T, l wiredLayer, batch int, twin denseTwin) {
	t.Helper()
	rng, wiring, weights, bias := Rand(3), l.Wiring(), l.Params()[0].Values(), l.Params()[1].Values()
	for i, b := range Normal(rng, len(bias)) {
		bias[i] = 0.3 * b
	}
	x, mix := Normal(rng, batch*l.Inputs()), Normal(rng, batch*l.Outputs())
	cost := func(y, mix *G.Node) *G.Node { return Must(G.Sum(Must(G.HadamardProd(y, mix)))) }

	g := G.NewGraph()
	input := matrix(g, "x", batch, l.Inputs(), x)
	output := Must(l.Apply(Must(G.Tanh(input))))
	run := differentiate(cost(output, matrix(g, "mix", batch, l.Outputs(), mix)), append(G.Nodes{input}, layers.Learnables(g, l)...)...)
	checkDifferences(t, run, x, weights, bias)
	if twin == nil {
		return
	}

	g = G.NewGraph()
	cells := make([]float64, wiring.Possible())
	for i, e := range wiring.All() {
		cells[e.Source*wiring.Targets()+e.Target] = float64(weights[i])
	}
	input = matrix(g, "x", batch, l.Inputs(), widen(x))
	w := matrix(g, "w", wiring.Sources(), wiring.Targets(), cells)
	b := matrix(g, "b", batch, len(bias), slices.Repeat(widen(bias), batch))
	output = twin(Must(G.Tanh(input)), w, b)
	wantCost, want := differentiate(cost(output, matrix(g, "mix", batch, l.Outputs(), widen(mix))), input, w, b)()
	wantWeights, wantBias := make([]float64, wiring.Len()), make([]float64, len(bias))
	for i, e := range wiring.All() {
		wantWeights[i] = want[1][e.Source*wiring.Targets()+e.Target]
	}
	for i, v := range want[2] {
		wantBias[i%len(bias)] += v
	}
	gotCost, got := run()
	Near(t, "cost", []float64{gotCost}, []float64{wantCost}, 1e-4)
	Near(t, "input gradient", got[0], want[0], 1e-4)
	Near(t, "weight gradient", got[1][:wiring.Len()], wantWeights, 1e-4)
	Near(t, "bias gradient", got[2], wantBias, 1e-4)
}

func TestSparseGradients(t *testing.T) {
	OnEachKernel(t, func(t *testing.T) {
		for act, stock := range stockActivations {
			// Full, nearly full, sparse, with empty rows, one edge, and none.
			for _, edges := range []int{37 * 13, 400, 90, 7, 1, 0} {
				t.Run(fmt.Sprint(act, "/", edges), func(t *testing.T) {
					l := Must(layers.NewSparse(layers.Config{Name: "l", Wiring: Must(graph.Random(37, 13, edges, Rand(1))), Activation: act}))
					checkLayer(t, l, 3+edges%67, func(x, w, b *G.Node) *G.Node { return Must(stock(Must(G.Add(Must(G.Mul(x, w)), b)))) })
				})
			}
		}
		for _, size := range [][3]int{{1, 5, 3}, {4, 1, 3}, {4, 5, 1}} {
			checkLayer(t, Must(layers.NewSparse(layers.Config{Name: "l", Inputs: size[1], Outputs: size[2], Activation: layers.Tanh})), size[0], nil)
		}
	})
}

// checkOp checks a scalar function of a 35 × 7 matrix, against differences and a stock twin.
func checkOp(t *testing.T, ours, stock func(x, other *G.Node) *G.Node, other []float32) {
	t.Helper()
	x, g, wide := Normal(Rand(1), 35*7), G.NewGraph(), G.NewGraph()
	input, wideInput := matrix(g, "x", 35, 7, x), matrix(wide, "x", 35, 7, widen(x))
	// Squaring makes the gradient that arrives from above differ from 1.
	run := differentiate(Must(G.Square(ours(input, matrix(g, "other", 35, 7, other)))), input)
	checkDifferences(t, run, x)
	gotCost, got := run()
	wantCost, want := differentiate(Must(G.Square(stock(wideInput, matrix(wide, "other", 35, 7, widen(other))))), wideInput)()
	Near(t, "cost and gradient", append(got[0], gotCost), append(want[0], wantCost), 1e-5)
}

func TestActivationAndLossGradients(t *testing.T) {
	weigh := func(y, mix *G.Node) *G.Node { return Must(G.Mean(Must(G.HadamardProd(y, mix)))) }
	labels, oneHot, soft := make([]int, 35), make([]float32, 35*7), Normal(Rand(2), 35*7)
	for i := range labels {
		labels[i], oneHot[i*7+i%7] = i%7, 1
	}
	for i, v := range soft {
		soft[i] = v * v / 5
	}
	stockEntropy := func(x, targets *G.Node) *G.Node {
		return Must(G.Neg(Must(G.Mean(Must(G.Sum(Must(G.HadamardProd(Must(G.LogSoftMax(x)), targets)), 1))))))
	}
	OnEachKernel(t, func(t *testing.T) {
		for act, stock := range stockActivations {
			checkOp(t, func(x, mix *G.Node) *G.Node { return weigh(Must(act.Apply(x)), mix) },
				func(x, mix *G.Node) *G.Node { return weigh(Must(stock(x)), mix) }, soft)
		}
		checkOp(t, func(x, y *G.Node) *G.Node { return Must(layers.SquaredError.Apply(x, y)) },
			func(x, y *G.Node) *G.Node { return Must(G.Mean(Must(G.Square(Must(G.Sub(x, y)))))) }, soft)
		checkOp(t, func(x, y *G.Node) *G.Node { return Must(layers.CrossEntropy.Apply(x, y)) }, stockEntropy, soft)
		checkOp(t, func(x, _ *G.Node) *G.Node {
			y := G.NodeFromAny(x.Graph(), tensor.New(tensor.WithBacking(labels)), G.WithName("labels"))
			return Must(layers.CrossEntropy.Apply(x, y))
		}, stockEntropy, oneHot)
	})
}

func TestCrossEntropyIsStable(t *testing.T) {
	OnEachKernel(t, func(t *testing.T) {
		g := G.NewGraph()
		x := matrix(g, "x", 3, 3, []float32{0, 0, 0, 1000, 0, 0, -1e4, 0, -1e4})
		y := matrix(g, "y", 3, 3, []float32{1, 0, 0, 0, 1, 0, 0, 1, 0})
		loss, grads := differentiate(Must(layers.CrossEntropy.Apply(x, y)), x)()
		Near(t, "loss", []float64{loss}, []float64{(math.Log(3) + 1000) / 3}, 1e-6)
		Near(t, "gradient", grads[0], []float64{-2.0 / 9, 1.0 / 9, 1.0 / 9, 1.0 / 3, -1.0 / 3, 0, 0, 0, 0}, 1e-6)
	})
}

func TestDropout(t *testing.T) {
	// With inputs of 1 and the sum as the cost, the gradient equals the output.
	masks := func(seed uint64, options ...G.VMOpt) (all [][]float64) {
		g := G.NewGraph()
		x := matrix(g, "x", 70, 600, slices.Repeat([]float32{1}, 42000))
		y := Must(Must(layers.NewDropout("d", 600, 0.2, seed)).Apply(x))
		var output, grad G.Value
		G.Read(y, &output)
		G.Read(Must(G.Grad(Must(G.Sum(y)), x))[0], &grad)
		machine := G.NewTapeMachine(g, options...)
		for range 2 {
			OK(t, machine.RunAll())
			machine.Reset()
			Near(t, "gradient", numbers(grad), numbers(output), 0)
			all = append(all, numbers(output))
		}
		return all
	}
	first, counts := masks(1), map[float64]int{}
	for _, v := range first[0] {
		counts[v]++
	}
	if counts[0]+counts[1.25] != 42000 || math.Abs(float64(counts[0])-8400) > 300 || slices.Equal(first[0][:256], first[0][256:512]) {
		t.Errorf("the outputs are %v, want about 8400 of 0, in no pattern, and the rest 1.25", counts)
	}
	if slices.Equal(first[0], first[1]) || slices.Equal(first[0], masks(2)[0]) || !slices.Equal(first[1], masks(1)[1]) {
		t.Error("the mask must change with the run and the seed, and with nothing else")
	}
	Near(t, "output in EvalMode", masks(1, G.EvalMode())[0], slices.Repeat([]float64{1}, 42000), 0)
}

func TestOneLayerAppliedTwice(t *testing.T) {
	l := Must(layers.NewSparse(layers.Config{Name: "l", Inputs: 9, Outputs: 9, Budget: graph.Edges(30), Activation: layers.Tanh}))
	g, x := G.NewGraph(), Normal(Rand(1), 45)
	input := matrix(g, "x", 5, 9, x)
	first := Must(l.Apply(input))
	cost := Must(G.Sum(Must(G.Add(first, Must(l.Apply(first))))))
	checkDifferences(t, differentiate(cost, append(G.Nodes{input}, layers.Learnables(g, l)...)...), x, l.Weights().Values(), l.Bias().Values())
}

func TestApplyChecksItsInput(t *testing.T) {
	l, g := Must(layers.NewSparse(layers.Config{Name: "hidden", Inputs: 3, Outputs: 2})), G.NewGraph()
	Fails(t, Err(l.Apply(nil)), `"hidden"`, "nil")
	Fails(t, Err(l.Apply(matrix(g, "wide", 2, 4, make([]float32, 8)))), `"hidden"`, "(2, 4)", "(batch, 3)")
	Fails(t, Err(l.Apply(matrix(g, "double", 2, 3, make([]float64, 6)))), "float64", "float32")

	g = G.NewGraph()
	y := Must(l.Apply(matrix(g, "x", 2, 3, make([]float32, 6))))
	Fails(t, Err(layers.CrossEntropy.Apply(y, matrix(g, "y", 2, 3, make([]float32, 6)))), "(2, 3)", "(2, 2)")
	Must(layers.CrossEntropy.Apply(y, G.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{0, 2})), G.WithName("labels"))))
	Fails(t, G.NewTapeMachine(g).RunAll(), "sample 1 has label 2")
}

func TestApplyReadsStridedViews(t *testing.T) {
	l, g := Must(layers.NewSparse(layers.Config{Name: "l", Inputs: 2, Outputs: 2})), G.NewGraph()
	copy(l.Weights().Values(), []float32{1, 0, 0, 10})
	x := G.NewMatrix(g, tensor.Float32, G.WithName("x"), G.WithShape(2, 2))
	y := Must(l.Apply(x))
	whole := tensor.New(tensor.WithShape(2, 3), tensor.WithBacking([]float32{1, 2, 3, 4, 5, 6}))
	OK(t, G.Let(x, Must(whole.Slice(nil, tensor.S(1, 3)))))
	OK(t, G.NewTapeMachine(g).RunAll())
	Near(t, "output", numbers(y.Value()), []float64{2, 30, 5, 60}, 0)
}
