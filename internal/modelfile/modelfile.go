package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// The format of a network and its version, and the format of the weights of a user's graph.
const (
	Format        = "coppice"
	Version       = "3"
	WeightsFormat = "coppice-weights"
)

// Heads has the head of each loss that a file gives only the name of.
var Heads = map[string]string{"cross-entropy": "softmax", "binary-cross-entropy": "sigmoid", "squared-error": "identity"}

// Load passes a file's content to unmarshal, and names the file in its error.
func Load[T any](path string, unmarshal func([]byte) (*T, error)) (*T, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	model, err := unmarshal(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// Architecture fills in a struct from the part of a network's file that is not tensors, as the present version has it.
func Architecture(f *safetensors.File, a any) error {
	version, text := f.Metadata["version"], []byte(f.Metadata["network"])
	switch format := f.Metadata["format"]; {
	case format == WeightsFormat:
		return errors.New("the file has the weights of a graph of your own: want a network, or layers.Model.Load")
	case format != Format:
		return fmt.Errorf("the format is %q, want %q", format, Format)
	case !slices.Contains([]string{"1", "2", Version}, version):
		return fmt.Errorf("the format version is %q, want 1 to %s: a newer Coppice may read it", version, Version)
	}
	err := json.Unmarshal(text, a)
	if err == nil && version == "1" && tookImages(text) {
		err = json.Unmarshal([]byte(`{"images": true}`), a)
	}
	if err != nil {
		return fmt.Errorf("the architecture is damaged: %w", err)
	}
	return nil
}

// tookImages tells that of version 1, in which only the named sets and IDX folders had both a name and a shape.
func tookImages(architecture []byte) bool {
	var a struct {
		Data   string
		Shape  []int
		Schema any
	}
	return json.Unmarshal(architecture, &a) == nil && a.Schema == nil && a.Data != "" && len(a.Shape) > 1
}

// GetValues returns the n values of a parameter.
func GetValues(f *safetensors.File, name string, n int) ([]float32, error) {
	values, err := safetensors.Get[float32](f, name, n)
	if err != nil {
		return nil, err
	}
	return values, CheckFinite(name, values)
}

// CheckFinite refuses values that a file must not have.
func CheckFinite(name string, values []float32) error {
	if i := check.NonFinite(values); i >= 0 {
		return fmt.Errorf("%s[%d] is %v, want a finite number", name, i, values[i])
	}
	return nil
}
