package layers_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plugintest"
)

type expression = func(x *G.Node) (*G.Node, error)

// around returns a network that has an expression between two layers. Its inputs lie between 0 and 1.
func around(apply expression) (*layers.Network, error) {
	own := &function{layers.NewBase(config("mine", 6, 6, "")), apply}
	return layers.NewNetwork(layers.CrossEntropy, sparse("a", 9, 6, layers.Sigmoid), own, sparse("b", 6, 3, ""))
}

func half(x *G.Node) (*G.Node, error) { return G.Mul(x, G.NewConstant(float32(0.5))) }

// reshaped applies an expression to another view of its operand.
func reshaped(apply expression) expression {
	return func(x *G.Node) (*G.Node, error) {
		return G.Reshape(Must(apply(Must(G.Reshape(x, tensor.Shape{x.Shape()[0], 2, 3})))), x.Shape().Clone())
	}
}

func TestEachStockFunctionIsRightOrRefused(t *testing.T) {
	for _, apply := range []expression{
		G.Abs, G.Sin, G.Cos, G.Exp, G.Log, G.Neg, G.Square, G.Sqrt, G.Cube, G.Tanh, G.Sigmoid, G.Log1p, G.Expm1, G.Softplus, G.Inverse,
	} {
		shifted := func(x *G.Node) (*G.Node, error) { return apply(Must(G.Add(x, G.NewConstant(float32(0.5))))) }
		plugintest.Gradients(t, Must(around(shifted)), blobSet())
	}
	Fails(t, Err(around(G.Log2)), `"mine"`, "math.Ln2")
}

func TestAReshapedNodeCanBeUsedAgain(t *testing.T) {
	for name, apply := range map[string]expression{"half": half, "tanh": G.Tanh, "square": G.Square} {
		for _, swapped := range []bool{false, true} {
			results := func(branch expression) []float32 {
				net := Must(around(func(x *G.Node) (*G.Node, error) {
					if swapped {
						return G.Add(Must(branch(x)), x)
					}
					return G.Add(x, Must(branch(x)))
				}))
				Must(Must(net.Compile(5, 1, 1)).Run(blobSet(), lists.Indices(5), 0))
				return slices.Concat(net.Params()[0].Grad(), predictions(t, net))
			}
			Near(t, name, results(reshaped(apply)), results(apply), 1e-6)
		}
	}
}

func TestHoldValuesMendsAGraphOfOnesOwn(t *testing.T) {
	g := G.NewGraph()
	x := G.NodeFromAny(g, tensor.New(tensor.WithShape(1, 6), tensor.WithBacking([]float32{1, 2, 3, 4, 5, 6})), G.WithName("x"))
	h := Must(G.Abs(x))
	y := Must(G.Add(h, Must(reshaped(half)(h))))
	grads := Must(G.Grad(Must(G.Sum(Must(G.Square(y)))), x))
	OK(t, layers.HoldValues(g))
	OK(t, G.NewTapeMachine(g).RunAll())
	Near(t, "1.5 x", y.Value().Data().([]float32), []float32{1.5, 3, 4.5, 6, 7.5, 9}, 0)
	Near(t, "4.5 x", grads[0].Value().Data().([]float32), []float32{4.5, 9, 13.5, 18, 22.5, 27}, 0)
}

func TestASnapshotHasTheFieldsOfALayer(t *testing.T) {
	l := Must(newStock(config("s", 9, 9, "")))
	net := Must(layers.NewNetwork(layers.CrossEntropy, Must(layers.NewResidual("r", l)), sparse("out", 9, 3, "")))
	snapshot, before := Must(net.Snapshot(nil)), predictions(t, net)
	l.Scale = 3
	Fails(t, net.Restore(snapshot, func(map[string][]byte) error { return errSpoiled }), errSpoiled.Error())
	if l.Scale != 3 {
		t.Errorf("a failed restore has made the scale %v, want 3", l.Scale)
	}
	OK(t, net.Restore(snapshot, nil))
	Near(t, "restored", predictions(t, net), before, 0)
}

var errSpoiled = errors.New("the notes are spoiled")

func TestAGraphOfOnesOwnRefusesOtherFields(t *testing.T) {
	build := func(scale float32) (*layers.Model, *stock) {
		l, g := Must(newStock(config("s", 2, 2, ""))), G.NewGraph()
		l.Scale = scale
		y := Must(l.Apply(G.NodeFromAny(g, tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float32{1, 2, 3, 4})), G.WithName("x"))))
		return Must(layers.NewModel(y, Must(G.Sum(y)), []layers.Layer{l})), l
	}
	saved, l := build(5)
	snapshot := Must(saved.Snapshot(nil))
	same, _ := build(5)
	OK(t, same.Restore(snapshot, nil))
	other, _ := build(1)
	Fails(t, other.Restore(snapshot, nil), `"Scale":5`, `"Scale":1`)
	l.Scale = 2
	Fails(t, saved.TakeGradients(), `"Scale":2`, "new graph")
	Fails(t, Err(saved.Batch().Loss()), "new graph")
}

func TestAModelInsistsOnHeldValuesWhereTheyMatter(t *testing.T) {
	step := func(apply expression, holds bool) error {
		l, g := Must(newStock(config("s", 2, 6, ""))), G.NewGraph() // which broadcasts its bias
		x := G.NodeFromAny(g, tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float32{1, 2, 3, 4})), G.WithName("x"))
		y := Must(apply(Must(l.Apply(x))))
		loss := Must(G.Sum(y))
		model := Must(layers.NewModel(y, loss, []layers.Layer{l}))
		Must(G.Grad(loss, model.Learnables()...))
		if holds {
			OK(t, layers.HoldValues(g))
		}
		OK(t, G.NewTapeMachine(g).RunAll())
		Must(model.Batch().Loss()) // which holds the values of its own machine only
		return model.TakeGradients()
	}
	OK(t, step(half, false))
	OK(t, step(reshaped(half), true))
	Fails(t, step(reshaped(half), false), "Reshape", "HoldValues")
}

// A sum is refused exactly where Gorgonia's differs from one that is taken value by value.
func TestWrongReductionsAreRefused(t *testing.T) {
	for _, shape := range [][]int{{6, 1, 1}, {2, 3, 1}, {1, 3, 2}, {3, 2, 1}, {1, 2, 3, 1}, {3, 1, 2, 1}} {
		for _, axes := range [][]int{{1}, {2}, {3}, {2, 3}, {1, 2}, {1, 3}} {
			full := append([]int{2}, shape...)
			values := tensor.New(tensor.WithShape(full...), tensor.WithBacking(Normal(Rand(1), 12)))
			want := map[string]float32{}
			for i, v := range values.Float32s() {
				place := Must(tensor.Itol(i, values.Shape(), values.Strides()))
				for _, axis := range axes {
					place[axis] = 0
				}
				want[fmt.Sprint(place)] += v
			}
			var got *tensor.Dense
			isRight := check.Safely(func() (err error) { got, err = values.Sum(slices.Clone(axes)...); return err }) == nil &&
				slices.EqualFunc(got.Float32s(), slices.Sorted(maps.Keys(want)), func(v float32, place string) bool {
					return math.Abs(float64(v-want[place])) < 1e-5
				})
			_, err := around(func(x *G.Node) (*G.Node, error) {
				Must(G.Sum(Must(G.Reshape(x, append([]int{x.Shape()[0]}, shape...))), slices.Clone(axes)...))
				return G.Tanh(x)
			})
			if refused := err != nil && strings.Contains(err.Error(), "three axes"); refused == isRight {
				t.Errorf("over %v of %v, Gorgonia's sum is right: %v, and the error is %v", axes, full, isRight, err)
			}
		}
	}
}

func TestABroadcastWithAWrongGradientIsRefused(t *testing.T) {
	bias := layers.NewParam("mine.bias", layers.Bias, 1, 2, 1, 2)
	own := &function{layers.NewBase(config("mine", 12, 12, ""), bias), func(x *G.Node) (*G.Node, error) {
		image := Must(G.Reshape(x, tensor.Shape{x.Shape()[0], 2, 3, 2}))
		return G.Reshape(Must(G.BroadcastAdd(image, bias.Node(x.Graph()), nil, []byte{0, 2})), x.Shape().Clone())
	}}
	net := Must(layers.NewNetwork(layers.CrossEntropy, sparse("a", 9, 12, ""), own, sparse("b", 12, 3, "")))
	Fails(t, Err(net.Compile(5, 1, 1)), "gradient", "three axes")
}
