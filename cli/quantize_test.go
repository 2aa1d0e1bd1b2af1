package cli_test

import (
	"archive/zip"
	"bytes"
	"math"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestQuantizingTellsWhatItCosts(t *testing.T) {
	t.Chdir(t.TempDir())
	writeTable(t, "a.csv", noiseHeader, 200, noise)
	writeTable(t, "rows.csv", noiseHeader[:len(noiseHeader)-2], 50, func(i int) string { return noise(i)[:len(noise(i))-2] })
	trained := result(t, "train --data a.csv --epochs 5 --out run")["test_loss"].(float64)
	r := result(t, "quantize run q.safetensors --data a.csv")
	before, after := r["before"].(map[string]any)["test_loss"].(float64), r["after"].(map[string]any)["test_loss"].(float64)
	if stored := result(t, "eval q.safetensors --data a.csv")["test_loss"]; before != trained || after != stored || after == before ||
		math.Abs(after-before) > 0.01 {
		t.Errorf("the losses are %v and %v, want %v and %v, close to each other", before, after, trained, stored)
	}
	if drift := result(t, "quantize run r.safetensors --data rows.csv")["drift"].(map[string]any)["error"].(float64); drift <= 0 || drift > 0.02 {
		t.Errorf("without targets the outputs change by %v, want a little", drift)
	}
	refused(t, "quantize run s.safetensors", 2, "want --data")
	for _, line := range []string{"train --start q.safetensors --data a.csv --out on", "prune q.safetensors p.safetensors --density 0.5", "export q.safetensors q.onnx"} {
		refused(t, line, 1, "quantized")
	}
}

func TestQuantizingRefusesInputsThatMayBeNormalizedAlready(t *testing.T) {
	workspace(t)
	result(t, "train --model mlp-8 --epochs 1 --out run")
	result(t, "export run a.onnx")
	result(t, "import a.onnx a.safetensors --mean 0.5 --std 0.25")
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	Must(archive.Create("input.npy"))
	OK(t, archive.Close())
	refused(t, "quantize a.safetensors q.safetensors --data "+Write(t, "inputs.npz", content.Bytes()), 2, "may be the graph's own input")
	refused(t, "quantize a.onnx q.safetensors --data data", 2, "coppice import")
}
