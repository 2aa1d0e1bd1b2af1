package cli_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/internal/npy"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/onnx/source"
)

func writeNamed(t *testing.T, path string, arrays map[string]source.Array) {
	tensors := map[string]npy.Tensor{}
	for name, a := range arrays {
		tensors[name] = npy.Tensor{Type: string(a.Type), Shape: a.Shape, Data: a.Constant().Data}
	}
	var content bytes.Buffer
	OK(t, npy.WriteTensors(&content, tensors))
	OK(t, os.WriteFile(path, content.Bytes(), 0o644))
}

func TestRawTakesNamedArrays(t *testing.T) {
	t.Chdir(t.TempDir())
	l := Must(layers.NewSparse(layers.Config{Name: "sums", Inputs: 2, Outputs: 1}))
	copy(l.Weights().Values(), []float32{2, -3})
	OK(t, Must(layers.NewNetwork(layers.SquaredError, l)).Save("own.safetensors"))
	result(t, "export own.safetensors own.onnx")
	result(t, "import own.onnx imported.safetensors")

	writeNamed(t, "in.npz", map[string]source.Array{"input": {Type: "int16", Shape: []int{2, 2}, Ints: []int64{1, 1, -5, 0}}})
	for _, model := range []string{"own.safetensors", "own.onnx", "imported.safetensors"} {
		result(t, "predict "+model+" in.npz --raw out.npz --overwrite")
		content := Must(os.ReadFile("out.npz"))
		y := Must(Must(npy.Open(bytes.NewReader(content), int64(len(content))))["output"].Tensor())
		got := source.Constant{Type: source.Type(y.Type), Data: y.Data}.Array().Floats
		if !slices.Equal(got, []float32{-1, -10}) || !slices.Equal(y.Shape, []int{2, 1}) {
			t.Errorf("%s gives %v in the shape %v, want -1 and -10 in a column", model, got, y.Shape)
		}
	}
	refused(t, "predict own.onnx in.npz --raw out.npz", 1, "--overwrite")
	refused(t, "predict own.onnx in.npz --raw other.npz --csv", 2, "csv")
	writeNamed(t, "other.npz", map[string]source.Array{"x": {Type: source.Float32, Floats: []float32{1}}})
	refused(t, "predict own.onnx other.npz --raw none.npz", 1, `named "x", want "input" (float32 [batch 2])`)
	refused(t, "import own.onnx shaped.safetensors --shape input=1x3", 1, "want float32 [batch 2]")
	refused(t, "import own.onnx shaped.safetensors --shape 1x2", 2, "--shape")
}

func TestOneHotLabelsAreRefusedByAModelOfClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name string, labels int) {
		y := source.Array{Type: source.Int64, Shape: []int{40, labels}}
		for i := range 40 * labels {
			y.Ints = append(y.Ints, int64(i%2))
		}
		writeNamed(t, name, map[string]source.Array{"x": {Type: source.Float32, Shape: []int{40, 3}, Floats: Normal(Rand(1), 120)}, "y": y})
	}
	write("labels.npz", 1)
	write("one-hot.npz", 2)
	result(t, "train --data labels.npz --epochs 1 --out run")
	refused(t, "eval run --data one-hot.npz", 1, "each sample has 2 targets")
	refused(t, "train --start run --data one-hot.npz", 1, "each sample has 2 targets")
}
