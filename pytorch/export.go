package pytorch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers"
)

// lossOf has the loss by which a file tells what its outputs mean.
var lossOf = map[layers.Head]layers.BasicLoss{
	layers.Softmax: layers.CrossEntropy, layers.Logistic: layers.BinaryCrossEntropy, layers.Identity: layers.SquaredError,
}

// Export writes a feed-forward network as the state dict of a torch.nn.Sequential, and
// returns the Python expression for that module. It gives logits, not probabilities.
//
// Absent edges become zeros. With masks, each weight is the pair weight_orig and
// weight_mask, as torch.nn.utils.prune keeps it. Dropout is left out, and a table's
// scaling is folded into the first and last weights. Where features lie so far from zero
// that folding would cost digits, the module first subtracts their means, in a Conv1d.
func Export(path string, net *layers.Network, masks bool) (module string, err error) {
	if net.IsQuantized() {
		return "", layers.ErrQuantized
	}
	p, err := perceptronOf(net)
	if err != nil {
		return "", err
	}
	modules, activations, centers := p.modules, p.activations, p.centers
	f, last := safetensors.New(), len(modules)-1
	f.Metadata["format"], f.Metadata[lossKey] = "pt", string(lossOf[net.Loss().Head()])
	if hidden := slices.Compact(slices.Clone(activations[:last])); len(hidden) == 1 && activations[last] == layers.Linear {
		f.Metadata[activationKey] = string(hidden[0])
	}
	var parts []string
	if n := len(centers); n > 0 { // the one stock module that adds a number to each value, and does nothing else
		parts = []string{fmt.Sprintf("nn.Unflatten(-1, (%d, 1))", n), fmt.Sprintf("nn.Conv1d(%d, %d, 1, groups=%d)", n, n, n), "nn.Flatten(-2)"}
		f.Metadata[centerKey] = "1."
		safetensors.Put(f, "1.weight", slices.Repeat([]float32{1}, n), n, 1, 1)
		safetensors.Put(f, "1.bias", lists.Map(centers, func(c float32) float32 { return -c }))
	}
	for i, m := range modules {
		name := fmt.Sprint(len(parts), ".weight")
		if masks {
			safetensors.Put(f, name+"_mask", m.mask, m.Targets, m.Sources)
			name += "_orig"
		}
		safetensors.Put(f, name, m.weights, m.Targets, m.Sources)
		safetensors.Put(f, fmt.Sprint(len(parts), ".bias"), m.bias)
		parts = append(parts, fmt.Sprintf("nn.Linear(%d, %d)", m.Sources, m.Targets))
		if i < last || activations[i] != layers.Linear {
			module, err := moduleOf(activations[i])
			if err != nil {
				return "", err
			}
			parts = append(parts, module)
		}
	}
	content, err := f.Encode()
	if err != nil {
		return "", err
	}
	module = "nn.Sequential(" + strings.Join(parts, ", ") + ")"
	if slices.ContainsFunc(offsets(net), func(offset float64) bool { return offset != 0 }) {
		module += ".double()" // float32 cannot hold such a feature
	}
	return module, files.Replace(path, content)
}

func moduleOf(name layers.Activation) (string, error) {
	a, err := kernel.ActivationNamed(string(name))
	if err != nil {
		return "", err
	}
	module, ok := a.PyTorch()
	if !ok {
		return "", fmt.Errorf("the activation is %s, which PyTorch lacks: want another, or an export to ONNX", a)
	}
	return module, nil
}
