package onnx

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
	"github.com/coppice-ml/coppice/onnx/internal/protofile"
)

// model returns the graph that build writes, from an input of some shape to the name that it returns.
func model(shape []int, build func(w *writer, x string) string) *pb.Model {
	w := &writer{graph: &pb.Graph{Input: []*pb.ValueInfo{valueInfo("x", typeFloat, shape)}}, layer: "test"}
	y := valueInfo(build(w, "x"), typeFloat, nil)
	y.Type.TensorType.Shape, w.graph.Output = nil, append(w.graph.Output, y)
	return &pb.Model{Graph: w.graph, OpsetImport: []*pb.OperatorSet{{Version: new(int64(opsetVersion))}}}
}

func decode(content []byte, folder string, o Options) (*layers.Network, error) {
	im, err := protofile.ImportContent(content, folder, o)
	if err != nil {
		return nil, err
	}
	return networkOf(im)
}

func imported(m *pb.Model, o Options) (*layers.Network, error) {
	return decode(Must(proto.Marshal(m)), "", o)
}

func (w *writer) op(name string, inputs ...string) string { return w.node(name, inputs) }

// dense multiplies two values by the matrix 1 0 / -2 3.
func (w *writer) dense(x string) string {
	return w.op("MatMul", x, w.floats([]float32{1, 0, -2, 3}, 2, 2))
}

func TestWhatIsReadTwiceIsNotChangedInPlace(t *testing.T) {
	net := Must(imported(model([]int{2}, func(w *writer, x string) string {
		h := w.dense(x)
		shifted := w.op("Add", w.op("Identity", h), w.vector([]float32{10, -20}))
		return w.op("Sum", w.op("Relu", shifted), h, w.op("Mul", h, w.vector([]float32{2})))
	}), Options{Regression: true, Mean: []float32{1}, Deviation: []float32{0.5}}))
	Near(t, "outputs", Must(net.Predict([][]float32{{1.5, 2}}))[0], []float32{7 - 3*3, 0 + 3*6}, 1e-6) // h is -3 and 6
	if edges := net.Circuit().Size().Edges; edges != 3 {
		t.Errorf("there are %d edges, want the 3 that are not zero", edges)
	}
}

func TestImportNamesWhatItRefuses(t *testing.T) {
	for want, build := range map[string]func(w *writer, x string) string{
		`attribute "mode"`: func(w *writer, x string) string { return w.node("Relu", []string{x}, attribute("mode", 1)) },
		"want finite": func(w *writer, x string) string {
			return w.op("MatMul", x, w.vector([]float32{1, float32(math.Inf(1))}))
		},
		"too large": func(w *writer, x string) string {
			return w.op("Add", x, w.op("ConstantOfShape", w.integers(1<<20, 1<<20)))
		},
		"want at most on their shapes": func(w *writer, x string) string { return w.op("Reshape", x, w.cast(w.dense(x), typeInt64)) },
		`it reads "nothing"`:           func(w *writer, _ string) string { return w.dense("nothing") },
		"no layer with edges":          func(w *writer, x string) string { return w.op("Relu", x) },
	} {
		Fails(t, Err(imported(model([]int{2}, build), Options{})), want)
	}
	several := model([]int{2}, func(w *writer, x string) string {
		padded := w.node("Pad", []string{w.op("Loop", w.op("Loop", x)), w.integers(0, 1, 0, 1)}, attribute("mode", "mirror"))
		return w.op("Sum", w.op("Reshape", x, w.integers(3)), w.op("RandomNormalLike", padded))
	})
	Fails(t, Err(imported(several, Options{})),
		"4 obstacles", `Loop in node "test/Loop_1"`, "(and in 1 more)", `mode is "mirror"`, "RandomNormalLike", "[3] does not hold")
	Fails(t, Err(Import(Write(t, "notes.onnx", "some text"), Options{})), "notes.onnx", "want an ONNX model")
	crowded := &pb.Model{Graph: &pb.Graph{Node: slices.Repeat([]*pb.Node{{}}, limit.ONNXParts)}}
	Fails(t, Err(imported(crowded, Options{})), "want fewer")
}

func TestWeightsComeOnlyFromTheModelsFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	OK(t, os.Mkdir(dir, 0o755))
	m := model([]int{2}, (*writer).dense)
	matrix := m.GetGraph().GetInitializer()[0]
	OK(t, os.WriteFile(filepath.Join(dir, "weights"), append([]byte("ab"), matrix.GetRawData()...), 0o644))
	OK(t, os.WriteFile(filepath.Join(dir, "../outside"), append([]byte("ab"), matrix.GetRawData()...), 0o644))
	read := func(location, offset string) (*layers.Network, error) {
		matrix.RawData, matrix.ExternalData = nil, []*pb.Entry{{Key: new("location"), Value: &location}, {Key: new("offset"), Value: &offset}}
		return decode(Must(proto.Marshal(m)), dir, Options{})
	}
	Near(t, "weights", Must(read("weights", "2")).Params()[0].Values(), []float32{1, -2, 3}, 0)
	Fails(t, Err(read("weights", "3")), "cut short")
	Fails(t, Err(read("../outside", "2")), "in the model's folder")
}

func TestNodesMayComeInAnyOrder(t *testing.T) {
	m := model([]int{2}, func(w *writer, x string) string { return w.dense(w.op("Relu", w.dense(x))) })
	slices.Reverse(m.GetGraph().GetNode())
	Near(t, "outputs", Must(Must(imported(m, Options{Regression: true})).Predict([][]float32{{1, 2}}))[0], []float32{-12, 18}, 0)
}

func TestTheGraphSaysWhereTheChannelsAre(t *testing.T) {
	o := Options{Regression: true, Mean: []float32{10, 20}, Deviation: []float32{1}}
	for _, c := range []struct {
		order []int
		want  []float32
	}{{[]int{0, 1, 2}, []float32{1 - 10, 2 - 10}}, {[]int{0, 2, 1}, []float32{1 - 10, 3 - 10}}} {
		net := Must(imported(model([]int{2, 2}, func(w *writer, x string) string {
			return w.op("Conv", w.node("Transpose", []string{x}, attribute("perm", c.order)), w.floats([]float32{1, 0}, 1, 2, 1))
		}), o))
		Near(t, "the first channel", Must(net.Predict([][]float32{{1, 2, 3, 4}}))[0], c.want, 0)
	}
}

func TestSparseInitializers(t *testing.T) {
	m := model([]int{2}, func(w *writer, x string) string {
		w.tensor(typeInt64, []int64{0, 0, 1, 1}, []int{2, 2})
		return w.op("MatMul", x, w.vector([]float32{5, 7}))
	})
	g := m.GetGraph()
	g.Initializer, g.SparseInitializer = nil, []*pb.SparseTensor{{Indices: g.Initializer[0], Values: g.Initializer[1], Dims: []int64{2, 2}}}
	Near(t, "outputs", Must(Must(imported(m, Options{Regression: true})).Predict([][]float32{{1, 2}}))[0], []float32{5, 14}, 0)
}

func examples() []*layers.Network {
	return []*layers.Network{
		Must(models.LeNet5(models.Config{Shape: []int{1, 16, 17}, Budget: graph.Density(0.05)})),
		Must(models.ResNet20(models.Config{Shape: []int{3, 8, 8}, Budget: graph.Density(0.05)})),
		Must(models.MLP(models.Config{Inputs: 5, Outputs: 3, Loss: layers.SquaredError, Hidden: models.Hidden{Norm: "layer", Residual: true}}, 4, 4)),
	}
}

func TestAnExportImportsAsItWas(t *testing.T) {
	for i, net := range examples() {
		path := filepath.Join(t.TempDir(), "net.onnx")
		if net.Info.Shape = [][]int{{1, 16, 17}, {3, 8, 8}, {5}}[i]; net.Outputs() == 10 {
			net.Info.Classes = strings.Fields("a b c d e f g h i j")
		}
		Must(Export(path, net))
		back, rows := Must(Import(path, Options{})), slices.Collect(slices.Chunk(Normal(Rand(1), 3*net.Inputs()), net.Inputs()))
		Near(t, net.Info.Model, slices.Concat(Must(back.Predict(rows))...), slices.Concat(Must(net.Predict(rows))...), 1e-6)
		if got, want := back.Circuit().Size(), net.Circuit().Size(); got != want || !slices.Equal(back.Info.Classes, net.Info.Classes) {
			t.Errorf("%s comes back as %+v with the classes %q, want %+v", net.Info.Model, got, back.Info.Classes, want)
		}
	}
}

// use predicts with whatever can be imported, and saves it.
func use(t *testing.T, content []byte) {
	if net, err := decode(content, t.TempDir(), Options{}); err == nil && net.Inputs() < 1<<12 {
		_, _ = net.Predict([][]float32{make([]float32, net.Inputs())}) // which may overflow
		Must(layers.Unmarshal(Must(net.MarshalBinary())))
	}
}

func FuzzFile(f *testing.F) {
	m, _, err := encode(examples()[2], false)
	OK(f, err)
	f.Add(Must(proto.Marshal(m)))
	f.Add(Must(proto.Marshal(graphOf([]byte("a graph of a few nodes, with attributes and constants")))))
	f.Fuzz(use)
}

// FuzzGraph gets further than FuzzFile, as each input is a well-formed file.
func FuzzGraph(f *testing.F) {
	for seed := range uint64(100) {
		rng := Rand(seed)
		f.Add(lists.Map(make([]byte, 400), func(byte) byte { return byte(rng.IntN(256)) }))
	}
	f.Fuzz(func(t *testing.T, choices []byte) { use(t, Must(proto.Marshal(graphOf(choices)))) })
}

// graphOf makes a graph of small numbers, in which each byte makes a choice. It builds on the nodes that can be converted.
func graphOf(choices []byte) *pb.Model {
	choose := func(n int) (choice int) {
		if len(choices) > 0 {
			choice, choices = int(choices[0])%n, choices[1:]
		}
		return choice
	}
	numbers := func() []int {
		return lists.Map(make([]int, choose(9)), func(int) int { return []int{1, 2, 3, 0, -1, 4, -2, 1 << 12, 1 << 40, -1 << 40}[choose(10)] })
	}
	shape := func() []int { return lists.Map(make([]int, choose(5)), func(int) int { return (1 + choose(5)) % 5 }) }
	attributes := strings.Fields(`axis axes perm pads strides dilations kernel_shape group
		ceil_mode count_include_pad to transB keepdims split starts ends`)
	dims := append(shape(), 2)
	return model(dims, func(w *writer, x string) string {
		values := []string{x}
		for len(choices) > 0 {
			op, inputs, given := Operators()[choose(len(Operators()))], []string(nil), []*pb.Attribute(nil)
			for i := range 1 + choose(3) + choose(7)/5 {
				switch choose(4 + 8*oneIf(i == 0)) {
				case 0:
					inputs = append(inputs, "")
				case 1:
					inputs = append(inputs, w.integers(numbers()...))
				case 2:
					dims := shape()
					inputs = append(inputs, w.floats(Normal(Rand(1), lists.Product(dims)), dims...))
				default:
					inputs = append(inputs, values[len(values)-1-choose(len(values))/2])
				}
			}
			for range choose(7) / 2 {
				given = append(given, attribute(attributes[choose(len(attributes))], numbers()))
				if choose(2) == 0 {
					given[len(given)-1] = attribute(given[len(given)-1].GetName(), choose(7)-2)
				}
			}
			name := w.node(op, inputs, given...)
			w.graph.Output = []*pb.ValueInfo{valueInfo(name, typeFloat, nil)}
			content := Must(proto.Marshal(protofile.NewModel(w.graph, opsetVersion, nil)))
			if w.graph.Output = nil; Err(protofile.ImportContent(content, "", Options{})) == nil {
				values = append(values, name)
			}
		}
		row := w.op("ReduceMax", w.op("Unsqueeze", w.op("Flatten", values[len(values)-1]), w.integers(1)), w.integers(2))
		return w.op("MatMul", row, w.floats([]float32{1, 2}, 1, 2))
	})
}
