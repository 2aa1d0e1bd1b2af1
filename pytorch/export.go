package pytorch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers"
)

var modulesOf = map[layers.Activation]string{
	layers.Linear: "nn.Identity()", layers.ReLU: "nn.ReLU()", layers.Tanh: "nn.Tanh()", layers.Sigmoid: "nn.Sigmoid()",
	layers.CappedReLU: "nn.Hardtanh(0, 1e9)",
}

// Export writes a feed-forward network as the state dict of a torch.nn.Sequential, and
// returns the Python expression for that module. It gives logits, not probabilities.
//
// Absent edges become zeros. With masks, each weight is the pair weight_orig and
// weight_mask, as torch.nn.utils.prune keeps it. Dropout is left out, and a table's
// scaling is folded into the first and last weights.
func Export(path string, net *layers.Network, masks bool) (module string, err error) {
	modules, activations, err := flatten(net)
	if err != nil {
		return "", err
	}
	f, last := safetensors.New(), len(modules)-1
	f.Metadata["format"], f.Metadata[lossKey] = "pt", string(net.Loss())
	if hidden := slices.Compact(slices.Clone(activations[:last])); len(hidden) == 1 && activations[last] == layers.Linear {
		f.Metadata[activationKey] = string(hidden[0])
	}
	var parts []string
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
			parts = append(parts, modulesOf[activations[i]])
		}
	}
	content, err := f.Encode()
	if err != nil {
		return "", err
	}
	return "nn.Sequential(" + strings.Join(parts, ", ") + ")", files.Replace(path, content)
}

// flatten returns a network's layers as full matrices, and the activation after each.
func flatten(net *layers.Network) (modules []*linear, activations []layers.Activation, err error) {
	var pending *layers.Scale
	for _, l := range net.Layers() {
		scale, isScale := l.(*layers.Scale)
		sparse, isSparse := l.(*layers.Sparse)
		_, isDropout := l.(*layers.Dropout)
		switch inverse := isScale && scale.Inverse(); {
		case isDropout:
		case isScale && !inverse && modules == nil && pending == nil:
			pending = scale
		case inverse && modules != nil && activations[len(modules)-1] == layers.Linear:
			modules[len(modules)-1].scaleOutputs(scale)
		case isSparse:
			if err := memory.Check(fmt.Sprintf("the full matrix of layer %q", l.Name()), 24*float64(sparse.Wiring().Possible())); err != nil {
				return nil, nil, err
			}
			modules, activations = append(modules, full(sparse)), append(activations, sparse.Activation())
			if pending != nil {
				modules[0].scaleInputs(pending)
				pending = nil
			}
		default:
			return nil, nil, fmt.Errorf(
				"layer %q is no part of an MLP, so it cannot be exported; docs/pytorch.md shows how to read any model in SciPy",
				l.Name(),
			)
		}
	}
	return modules, activations, nil
}

func full(l *layers.Sparse) *linear {
	w := l.Wiring()
	m := &linear{Shape: w.Shape(), weights: make([]float32, w.Possible()), mask: make([]float32, w.Possible()), bias: make([]float32, w.Targets())}
	for i, e := range w.All() {
		m.weights[e.Target*m.Sources+e.Source], m.mask[e.Target*m.Sources+e.Source] = l.Weights().Values()[i], 1
	}
	if l.Bias() != nil {
		copy(m.bias, l.Bias().Values())
	}
	return m
}

func (m *linear) scaleInputs(l *layers.Scale) {
	s := l.Scaling()
	for t := range m.Targets {
		row := m.weights[t*m.Sources:][:m.Sources]
		for i := range row {
			row[i] /= s.Deviation[i]
		}
		m.bias[t] -= float32(lists.Sum(lists.Indices(m.Sources), func(i int) float64 { return float64(row[i]) * float64(s.Mean[i]) }))
	}
}

func (m *linear) scaleOutputs(l *layers.Scale) {
	s := l.Scaling()
	for i := range m.weights {
		m.weights[i] *= s.Deviation[i/m.Sources]
	}
	for t := range m.bias {
		m.bias[t] = m.bias[t]*s.Deviation[t] + s.Mean[t]
	}
}
