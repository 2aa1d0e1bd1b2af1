package pruning_test

import (
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A convNet is a stock Gorgonia graph: 4 filters on 2 × 5 × 5 images, and a matrix.
type convNet struct {
	weights gorgonia.Nodes
	machine gorgonia.VM
}

func newConvNet() convNet {
	g, rng := gorgonia.NewGraph(), Rand(1)
	node := func(name string, shape ...int) *gorgonia.Node {
		value := tensor.New(tensor.WithShape(shape...), tensor.WithBacking(Normal(rng, tensor.ProdInts(shape))))
		return gorgonia.NewTensor(g, tensor.Float32, len(shape), gorgonia.WithName(name), gorgonia.WithShape(shape...), gorgonia.WithValue(value))
	}
	filter, matrix := node("filter", 4, 2, 3, 3), node("matrix", 36, 3)
	maps := Must(gorgonia.Conv2d(node("x", 6, 2, 5, 5), filter, tensor.Shape{3, 3}, []int{0, 0}, []int{1, 1}, []int{1, 1}))
	y := Must(gorgonia.Mul(Must(gorgonia.Reshape(Must(gorgonia.Tanh(maps)), tensor.Shape{6, 36})), matrix))
	Must(gorgonia.Grad(Must(layers.SquaredError.Apply(y, node("targets", 6, 3))), filter, matrix))
	return convNet{gorgonia.Nodes{filter, matrix}, gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(filter, matrix))}
}

func (n convNet) masks(strategy pruning.Strategy, solver gorgonia.Solver) *pruning.Masks {
	return Must(pruning.NewMasks(pruning.MaskConfig{
		Pruner: pruning.To(graph.Edges(60), strategy), Solver: solver, Weights: n.weights, Epochs: 5, StepsPerEpoch: 4,
	}))
}

func (n convNet) run(t *testing.T, solver gorgonia.Solver, steps int) []float32 {
	for range steps {
		OK(t, n.machine.RunAll())
		OK(t, solver.Step(gorgonia.NodesToValueGrads(n.weights)))
		n.machine.Reset()
	}
	return slices.Concat(n.weights[0].Value().Data().([]float32), n.weights[1].Value().Data().([]float32))
}

func TestMasksHoldUnderEveryStrategyAndSolver(t *testing.T) {
	rigl := pruning.Regrow{Grow: pruning.ByGradient, When: pruning.Annealed(0.3, 3, 0.8)}
	for _, strategy := range []pruning.Strategy{
		pruning.Gradual(), pruning.SNIP(), pruning.SynFlow(), pruning.Iterative{}, pruning.Feedback{}, pruning.Lottery{}, pruning.SET(), rigl,
	} {
		check := func(t *testing.T, solver gorgonia.Solver) {
			n := newConvNet()
			masks := n.masks(strategy, solver)
			values := n.run(t, masks, 25) // also after the end
			if left := len(slices.DeleteFunc(values, func(v float32) bool { return v == 0 })); left != 60 || masks.Circuit().Size().Edges != 60 {
				t.Errorf("%T leaves %d weights, want 60", strategy, left)
			}
		}
		underEachOptimizer(t, func(t *testing.T, o train.Optimizer) { check(t, o) })
		check(t, gorgonia.NewAdamSolver(gorgonia.WithL2Reg(0.01)))
	}
}

func TestMasksKeepTheLargestWeights(t *testing.T) {
	n := newConvNet()
	want := n.run(t, nil, 0)
	sizes := slices.Clone(want)
	for i, w := range sizes {
		sizes[i] = max(w, -w)
	}
	for i, threshold := 0, slices.Sorted(slices.Values(sizes))[120]; i < len(want); i++ {
		if sizes[i] < threshold {
			want[i] = 0
		}
	}
	Near(t, "weights", n.run(t, n.masks(pruning.Prune{When: pruning.At(0)}, &train.SGD{Rate: 1e-20}), 1), want, 0)
}

func TestMasksResume(t *testing.T) {
	for _, strategy := range []pruning.Strategy{pruning.Iterative{}, pruning.Feedback{}, pruning.Bio{Mean: 3}, pruning.Lottery{}} {
		for _, solver := range []func() gorgonia.Solver{
			func() gorgonia.Solver { return &train.SGD{Rate: 0.3} }, func() gorgonia.Solver { return &train.Adam{Rate: 0.1} },
		} {
			whole, halves := newConvNet(), newConvNet()
			want := whole.run(t, whole.masks(strategy, solver()), 20)
			first, second := halves.masks(strategy, solver()), halves.masks(strategy, solver())
			halves.run(t, first, 9)
			OK(t, second.UnmarshalBinary(Must(first.MarshalBinary())))
			Near(t, "weights", halves.run(t, second, 11), want, 0)
		}
	}
}

// With a momentum this near 1, an old gradient would outweigh all later ones.
func TestARegrownMaskedWeightHasNoMomentum(t *testing.T) {
	n, edge := newConvNet(), []graph.Edge{{Source: 1, Target: 2}}
	masks := n.masks(once{5, func(*pruning.View) (pruning.Plan, error) {
		return pruning.Plan{Edits: []graph.Edit{{Layer: "matrix", Remove: edge, Add: edge}}}, nil
	}}, &train.SGD{Rate: 1e-3, Momentum: 0.999})
	n.run(t, masks, 5)
	OK(t, n.machine.RunAll())
	gradient := Must(n.weights[1].Grad()).Data().([]float32)[1*3+2]
	OK(t, masks.Step(gorgonia.NodesToValueGrads(n.weights)))
	Near(t, "weight", n.run(t, nil, 0)[72+5:][:1], []float32{-1e-3 * gradient}, 1e-8)
}

// Adam's first step moves each weight by the rate, and so must its first after a restart.
func TestARestartUnderMasksForgetsTheCountOfSteps(t *testing.T) {
	n := newConvNet()
	masks := n.masks(once{15, func(*pruning.View) (pruning.Plan, error) { return pruning.Plan{Restart: 5}, nil }}, &train.Adam{Rate: 0.01})
	before := n.run(t, masks, 15)
	for i, w := range n.run(t, masks, 1) {
		Near(t, "step", []float32{max(w-before[i], before[i]-w)}, []float32{0.01}, 1e-5)
	}
}
