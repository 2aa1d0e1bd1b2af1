package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// negate is an op from another package, which has only its definition.
type negate struct{}

func (negate) Infer(in []ops.Type) ([]ops.Type, error) { return in, nil }

func (negate) Eval(out, in []ops.Tensor) {
	for i, v := range in[0].Floats {
		out[0].Floats[i] = -v
	}
}

// A maker grows a random graph, in which any value may have several readers, or none.
type maker struct {
	*rand.Rand
	*ops.Graph
	values []*ops.Value
}

func (m *maker) add(op ops.Op, in ...*ops.Value) *ops.Value {
	y := Must(m.Add(fmt.Sprint("node", len(m.Nodes)), op, in...))[0]
	m.values = append(m.values, y)
	return y
}

// any returns mostly the last value, so that chains form.
func (m *maker) any() *ops.Value {
	if m.IntN(4) > 0 {
		return m.values[len(m.values)-1]
	}
	return m.values[m.IntN(len(m.values))]
}

func (m *maker) flat(x *ops.Value) *ops.Value { return m.add(ops.Reshape{Shape: []int{x.Width()}}, x) }

func (m *maker) vector(n int, low, high float32) *ops.Value {
	return ops.NewConstant(
		ops.Vector(lists.Map(lists.Indices(n), func(int) float32 { return low + (high-low)*m.Float32() })),
	)
}

func (m *maker) optional(n int) *ops.Value {
	if m.IntN(3) == 0 {
		return nil
	}
	return m.vector(n, -1, 1)
}

func (m *maker) weights(targets, sources int) *ops.Value {
	w := Must(graph.Random(sources, targets, 1+m.IntN(min(sources*targets, 3*targets)), m.Rand))
	return ops.NewConstant(ops.Sparse(w, m.vector(w.Len(), -0.8, 0.8).Tensor().Floats))
}

func (m *maker) linear(x *ops.Value, targets int) *ops.Value {
	return m.add(ops.Linear{}, m.flat(x), m.weights(targets, x.Width()), m.optional(targets))
}

// shaped returns a value of some shape that depends on another.
func (m *maker) shaped(x *ops.Value, shape ...int) *ops.Value {
	if width := lists.Product(shape); x.Width() != width {
		x = m.linear(x, width)
	}
	return m.add(ops.Reshape{Shape: shape}, x)
}

func (m *maker) grow() {
	x := m.any()
	shape := x.Fixed()
	switch m.IntN(11) {
	case 0, 1:
		m.linear(x, 1+m.IntN(50))
	case 2, 3:
		m.add(ops.Unary{Activation: []ops.Activation{"relu", "tanh", "gelu", "linear"}[m.IntN(4)]}, x)
	case 4:
		m.add(ops.Binary{Operator: ops.Add}, x, m.shaped(m.values[m.IntN(len(m.values))], shape...))
	case 5:
		operator := []ops.Operator{ops.Add, ops.Subtract, ops.Multiply}[m.IntN(3)]
		m.add(ops.Binary{Operator: operator}, x, m.vector(shape[len(shape)-1], -1, 1))
	case 6:
		m.add(ops.Concat{Axis: 1}, m.flat(x), m.flat(m.any()))
	case 7:
		axis := 1 + m.IntN(len(shape))
		length := shape[axis-1]
		m.add(ops.Norm{Axis: axis, Epsilon: 0.5}, x, m.optional(length), m.optional(length), nil, nil)
	case 8:
		if len(shape) != 3 {
			x = m.shaped(x, 2, 4, 5)
		}
		window := ops.Window{Size: [2]int{3, 3}, Padding: [4]int{1, 1, 1, 1}}
		x = m.add(ops.Conv{Window: window}, x, m.weights(3, 9*x.Dims[1].Length), m.optional(3))
		if m.IntN(2) == 0 {
			m.add(ops.Binary{Operator: ops.Add}, m.shaped(m.values[m.IntN(len(m.values))], x.Fixed()...), x)
			return
		}
		fallthrough
	case 9:
		length := x.Dims[1].Length
		m.add(
			ops.Norm{Axis: 1},
			x,
			m.optional(length),
			m.optional(length),
			m.vector(length, -1, 1),
			m.vector(length, 0.5, 2),
		)
	default:
		m.add(negate{}, x)
	}
}

func randomGraph(randomSeed uint64) *ops.Graph {
	m := &maker{Rand: Rand(randomSeed), Graph: new(ops.Graph)}
	for range 1 + m.IntN(2) {
		m.values = append(m.values, m.Input(ops.Samples(1+m.IntN(60))))
	}
	for range m.IntN(12) {
		m.grow()
	}
	for range 1 + m.IntN(2) {
		m.Outputs = append(m.Outputs, m.any())
	}
	return m.Graph
}

func run(t *testing.T, p *plan.Plan, g *ops.Graph, batch []ops.Tensor, samples int) [][]float32 {
	out := lists.Map(g.Outputs, func(v *ops.Value) []float32 { return make([]float32, samples*v.Width()) })
	in := lists.Map(batch, func(x ops.Tensor) []float32 { return x.Floats[:samples*len(x.Floats)/x.Shape[0]] })
	OK(t, p.Run(out, in))
	return out
}

func TestAPlanComputesWhatItsGraphDefines(t *testing.T) {
	const samples = 32 + 9
	OnEachKernel(t, func(t *testing.T) {
		for randomSeed := range uint64(300) {
			g, rng := randomGraph(randomSeed), Rand(randomSeed)
			batch := lists.Map(g.Inputs, func(v *ops.Value) ops.Tensor {
				return ops.Tensor{Shape: v.Shape(samples, 1), Floats: Normal(rng, samples*v.Width())}
			})
			plans := []*plan.Plan{Must(plan.New(g, plan.Options{})), Must(plan.New(g, plan.Options{NoRewrites: true}))}
			want := Must(g.Eval(batch...)) // after the plans, which must have left the graph alone
			for i, p := range plans {
				all, few := run(t, p, g, batch, samples), run(t, p, g, batch, 2)
				for k := range want {
					what := fmt.Sprintf("graph %d, plan %d, output %d", randomSeed, i, k)
					Near(t, what, all[k], want[k].Floats, 1e-4)
					Near(t, what+", one by one", few[k], all[k][:len(few[k])], 0)
				}
			}
		}
	})
}

// A value next to the border between two levels may round either way, so a few results may differ.
func TestAQuantizedPlanComputesWhatItsGraphDefines(t *testing.T) {
	const samples = 32 + 9
	OnEachKernel(t, func(t *testing.T) {
		for randomSeed := range uint64(150) {
			g, rng := randomGraph(randomSeed), Rand(randomSeed)
			for _, n := range g.Nodes {
				if channels, _, ok := ops.QuantizedChannels(n); ok && rng.IntN(4) > 0 {
					m, weights := maker{Rand: rng}, n.In[ops.Weights].Tensor()
					weights.Quantizer = ops.NewQuantizer(n, m.vector(channels, -2, 0).Tensor().Floats, m.vector(channels, 1, 3).Tensor().Floats)
					n.In[ops.Weights] = ops.NewConstant(weights)
				}
			}
			batch := lists.Map(g.Inputs, func(v *ops.Value) ops.Tensor {
				return ops.Tensor{Shape: v.Shape(samples, 1), Floats: Normal(rng, samples*v.Width())}
			})
			p := Must(plan.New(g, plan.Options{}))
			all, few := run(t, p, g, batch, samples), run(t, p, g, batch, 2)
			for k, want := range Must(g.Eval(batch...)) {
				what := fmt.Sprintf("graph %d, output %d", randomSeed, k)
				differing := lists.Filter(lists.Indices(len(all[k])), func(i int) bool { return math.Abs(float64(all[k][i]-want.Floats[i])) > 1e-4 })
				if len(differing) > len(all[k])/20 {
					t.Fatalf("%s: %d of %d values differ", what, len(differing), len(all[k]))
				}
				Near(t, what+", one by one", few[k], all[k][:len(few[k])], 0)
			}
		}
	})
}

func TestAResidualBlockEndsInItsConvolution(t *testing.T) {
	m := &maker{Rand: Rand(1), Graph: new(ops.Graph)}
	x := m.Input(ops.Samples(3, 4, 5))
	y := m.add(ops.Conv{Window: ops.Window{Size: [2]int{1, 1}}}, x, m.weights(3, 3), nil)
	y = m.add(ops.Norm{Axis: 1}, y, nil, nil, m.vector(3, 0, 1), m.vector(3, 1, 2))
	m.Outputs = append(m.Outputs, m.add(ops.Unary{Activation: "relu"}, m.add(ops.Binary{Operator: ops.Add}, x, y)))
	if nodes := Must(plan.Rewrite(m.Graph)).Nodes; len(nodes) != 1 || nodes[0].Op.(ops.ConvSum).Conv.Activation != "relu" {
		t.Errorf("the block takes %d nodes, want one", len(nodes))
	}
}

func TestRewritesLeaveOnlyTheProducts(t *testing.T) {
	m := &maker{Rand: Rand(1), Graph: new(ops.Graph)}
	x := m.add(ops.Conv{Window: ops.Window{Size: [2]int{1, 1}}}, m.Input(ops.Samples(2, 4, 5)), m.weights(3, 2), nil)
	x = m.add(ops.Norm{Axis: 1}, m.shaped(m.flat(x), 3, 4, 5), nil, nil, m.vector(3, 0, 1), m.vector(3, 1, 2))
	x = m.flat(m.add(ops.Unary{Activation: "relu"}, x))
	x = m.add(ops.Binary{Operator: ops.Subtract}, x, m.vector(60, 0, 1))
	x = m.add(ops.Unary{Activation: "tanh"}, m.linear(x, 50))
	x = m.add(
		ops.Linear{},
		x,
		ops.NewConstant(ops.Sparse(Must(graph.Random(50, 3, 4, m.Rand)), []float32{1, 2, 3, 4})),
		nil,
	)
	m.Outputs = append(m.Outputs, m.add(ops.Binary{Operator: ops.Multiply}, x, m.vector(3, 1, 2)))

	nodes := Must(plan.Rewrite(m.Graph)).Nodes
	got := lists.Map(nodes, func(n *ops.Node) string { return fmt.Sprintf("%T", n.Op) })
	if want := []string{"ops.Conv", "ops.Reshape", "ops.Linear", "ops.Linear"}; !slices.Equal(got, want) {
		t.Fatalf("the nodes are %v, want %v", got, want)
	}
	if hidden := nodes[2].Out[0].Width(); hidden > 4 {
		t.Errorf("%d hidden neurons are computed, want those of the output's 4 edges", hidden)
	}
}

func TestASeriesPassesItsStateOn(t *testing.T) {
	m := &maker{Rand: Rand(1), Graph: new(ops.Graph)}
	x, state := m.Input(ops.Samples(1)), m.Input(ops.Samples(1))
	sum := m.add(ops.Binary{Operator: ops.Add}, state, x)
	m.Outputs = []*ops.Value{m.add(negate{}, sum), sum}
	p := Must(plan.New(m.Graph, plan.Options{}))
	for _, want := range [][]float32{{-1, -3, -7}, {-7}} {
		out := make([]float32, len(want))
		OK(t, p.RunSeries(out, []float32{1, 2, 4}))
		Near(t, "the running sums", out, want, 0)
	}
	Fails(t, p.RunSeries(make([]float32, 2), []float32{1}), "room for 2")
}

func TestArgumentsThatDoNotFitAreNamed(t *testing.T) {
	m := &maker{Rand: Rand(1), Graph: new(ops.Graph)}
	x := m.Input(ops.Samples(3))
	Fails(t, Err(plan.New(m.Graph, plan.Options{})), "output")
	m.Outputs = append(m.Outputs, m.linear(x, 2))
	p, floats := Must(
		plan.New(m.Graph, plan.Options{}),
	), func(n int) [][]float32 { return [][]float32{make([]float32, n)} }
	Fails(t, p.Run(floats(2), nil), "0 inputs")
	Fails(t, p.Run(floats(2), floats(4)), "input 0 has 4 values")
	Fails(t, p.Run(floats(3), floats(6)), "room for 3 values")
}
