// Package pytorch exchanges multilayer perceptrons with PyTorch, as state dicts in safetensors files.
//
// docs/pytorch.md has the rules that every user needs. These are the finer ones.
//
// # Shared layers
//
// A layer that is used twice is stored once by safetensors.torch.save_model, which names the other use in the metadata.
// Each use becomes a layer with its own copy of the weights. If the second name is only an alias that forward never
// calls, leave it out of --layers.
//
// # Scaling
//
// A table's scaling is folded into the first and last layer. Folding would lose precision if a feature varies little
// around a large mean, such as 37.77 ± 0.02. In that case the module starts with a Conv1d that only subtracts the
// means. With a feature such as a Unix time, the module also takes float64.
package pytorch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// The metadata that Export leaves for Import.
const (
	activationKey = "activation"
	lossKey       = "loss"
	centerKey     = "centering" // the prefix of the module that subtracts the means
)

// Options say what a state dict does not.
type Options struct {
	// Activation follows each layer but the last. It is required, unless there is
	// only one layer or Export wrote the file.
	Activation layers.Activation
	// Regression keeps the outputs as they are, as a single output always is.
	// Otherwise they are logits, and Predict applies a softmax.
	Regression bool
	// Layers lists the modules' names in order, where names and shapes leave that open.
	Layers []string
	// Mean and Deviation, unless the latter is 0, are what the inputs were normalized with.
	Mean, Deviation float32
}

// A linear is one torch.nn.Linear.
type linear struct {
	name string
	graph.Shape
	weights, mask, bias []float32 // mask and bias may be nil
}

// Import reads a chain of torch.nn.Linear layers. Of a pair that torch.nn.utils.prune
// has left, the mask gives the edges; otherwise the weights that are not zero do.
// The layers are named hidden1, hidden2 and so on, and output.
func Import(path string, o Options) (*layers.Network, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	net, err := decode(content, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return net, nil
}

func decode(content []byte, o Options) (*layers.Network, error) {
	if strings.HasPrefix(string(content[:min(len(content), 4)]), "PK\x03\x04") {
		return nil, errors.New("this is a pickle from torch.save, want the file that safetensors.torch.save_file(model.state_dict(), path) writes")
	}
	f, err := safetensors.DecodeForeign(content)
	if err != nil {
		return nil, err
	}
	if f.Metadata["format"] == "coppice" {
		return nil, errors.New("this is a Coppice model already")
	}
	copies, err := restoreShared(f, o.Layers)
	if err != nil {
		return nil, err
	}
	modules, err := readModules(f)
	if err == nil {
		modules, err = inOrder(modules, o.Layers)
	}
	if err != nil {
		return nil, err
	}
	o.Activation = cmp.Or(o.Activation, layers.Activation(f.Metadata[activationKey]))
	if o.Activation == "" && len(modules) > 1 {
		return nil, errors.New("a state dict does not say what lies between its layers: " +
			"give --activation with one of " + strings.Join(kernel.ActivationNames(nil), ", "))
	}
	o.Regression = o.Regression || f.Metadata[lossKey] == string(layers.SquaredError) || modules[len(modules)-1].Targets == 1
	if o.Activation != "" && len(modules) == 1 && f.Metadata[activationKey] == "" {
		return nil, errors.New("--activation does not apply, as the file has only one layer")
	}
	scaling, err := readScaling(f, o, modules[0].Sources)
	if err != nil {
		return nil, err
	}
	net, err := build(modules, scaling, o)
	if err != nil {
		return nil, err
	}
	if copies != nil {
		net.Info.Notes = []string{"made copies of the shared tensors, which train separately: " + suggest.Some(copies)}
	}
	if f.Metadata[lossKey] == string(layers.BinaryCrossEntropy) {
		err = net.SetLoss(layers.BinaryCrossEntropy)
	}
	return net, err
}

// readScaling returns what is done to the inputs, or the zero scaling.
func readScaling(f *safetensors.File, o Options, inputs int) (s samples.Scaling, err error) {
	each := func(value float32) []float32 { return slices.Repeat([]float32{value}, inputs) }
	prefix, centers := f.Metadata[centerKey]
	switch given := o.Mean != 0 || o.Deviation != 0; {
	case given && centers:
		return s, errors.New("--mean and --std do not apply, as the file has its own scaling")
	case given && !(o.Deviation > 0):
		return s, fmt.Errorf("--std is %v, want more than 0", o.Deviation)
	case given:
		return samples.Scaling{Mean: each(o.Mean), Deviation: each(o.Deviation)}, nil
	case !centers:
		return s, nil
	}
	ones, _, err1 := f.Floats(prefix + "weight")
	bias, _, err2 := f.Floats(prefix + "bias")
	if err := errors.Join(err1, err2); err != nil || !slices.Equal(ones, each(1)) {
		return s, cmp.Or(err, fmt.Errorf("tensor %q is not all ones, as it was exported", prefix+"weight"))
	}
	return samples.Scaling{Mean: lists.Map(bias, func(b float32) float32 { return -b }), Deviation: ones}, nil
}

func readModules(f *safetensors.File) (modules []*linear, err error) {
	used := map[string]bool{}
	if prefix, ok := f.Metadata[centerKey]; ok {
		used[prefix+"weight"], used[prefix+"bias"] = true, true
	}
	for _, name := range f.Names() {
		if prefix, ok := strings.CutSuffix(strings.TrimSuffix(name, "_orig"), "weight"); ok && !used[prefix+"weight"] {
			m, err := readLinear(f, prefix)
			if err != nil {
				return nil, err
			}
			modules = append(modules, m)
			for _, part := range strings.Fields("weight weight_orig weight_mask bias bias_orig bias_mask") {
				used[prefix+part] = true
			}
		}
	}
	if i := slices.IndexFunc(f.Names(), func(name string) bool { return !used[name] }); i >= 0 {
		return nil, fmt.Errorf("tensor %q is no part of a Linear layer, want a plain MLP", f.Names()[i])
	} else if modules == nil {
		return nil, errors.New("the file has no weights")
	}
	return modules, nil
}

func readLinear(f *safetensors.File, prefix string) (*linear, error) {
	weights, mask, shape, err := readPruned(f, prefix+"weight")
	if err != nil {
		return nil, err
	}
	if len(shape) != 2 || min(shape[0], shape[1]) < 1 {
		return nil, fmt.Errorf(
			"tensor %q has shape %v, want the matrix of a Linear layer: only an MLP can be imported this way, and others from ONNX",
			prefix+"weight",
			shape,
		)
	}
	m := &linear{name: strings.TrimSuffix(prefix, "."), Shape: graph.Shape{Sources: shape[1], Targets: shape[0]}, weights: weights, mask: mask}
	if f.Has(prefix+"bias") || f.Has(prefix+"bias_orig") {
		if m.bias, _, shape, err = readPruned(f, prefix+"bias"); err == nil && len(m.bias) != m.Targets {
			err = fmt.Errorf("tensor %q has shape %v, want %d values", prefix+"bias", shape, m.Targets)
		}
	}
	return m, err
}

// readPruned returns a parameter, times its mask if it has one.
func readPruned(f *safetensors.File, name string) (values, mask []float32, shape []int, err error) {
	if !f.Has(name+"_orig") && !f.Has(name+"_mask") {
		values, shape, err = f.Floats(name)
	} else if values, shape, err = f.Floats(name + "_orig"); err == nil {
		var maskShape []int
		if mask, maskShape, err = f.Floats(name + "_mask"); err == nil && !slices.Equal(shape, maskShape) {
			err = fmt.Errorf("tensor %q has shape %v, want %v", name+"_mask", maskShape, shape)
		}
	}
	if err != nil {
		return nil, nil, nil, err
	}
	for i := range mask {
		values[i] *= mask[i]
	}
	if i := check.NonFinite(values); i >= 0 {
		err = fmt.Errorf("%s[%d] is %v, want a finite number", name, i, values[i])
	}
	return values, mask, shape, err
}

func build(modules []*linear, scaling samples.Scaling, o Options) (*layers.Network, error) {
	var chain []layers.Layer
	if scaling.Mean != nil {
		scale, err := layers.NewScale("scale", scaling, false)
		chain = append(chain, scale)
		if err != nil {
			return nil, err
		}
	}
	for i, m := range modules {
		config := layers.Config{Name: "output", NoBias: m.bias == nil}
		if i < len(modules)-1 {
			config.Name, config.Activation = fmt.Sprint("hidden", i+1), o.Activation
		}
		l, err := m.layer(config)
		chain = append(chain, l)
		if err != nil {
			return nil, err
		}
	}
	loss := layers.CrossEntropy
	if o.Regression {
		loss = layers.SquaredError
	}
	net, err := layers.NewNetwork(loss, chain...)
	if err != nil {
		return nil, err
	}
	net.Info = layers.Info{Model: "mlp", Shape: []int{net.Inputs()}}
	for _, m := range modules[:len(modules)-1] {
		net.Info.Model += fmt.Sprint("-", m.Targets)
	}
	return net, nil
}

func (m *linear) layer(config layers.Config) (_ *layers.Sparse, err error) {
	present := m.mask
	if present == nil {
		present = m.weights
	}
	start, source := make([]int32, m.Targets+1), []int32{}
	var weights []float32
	for i, p := range present {
		if p != 0 {
			source, weights = append(source, int32(i%m.Sources)), append(weights, m.weights[i])
		}
		start[i/m.Sources+1] = int32(len(source))
	}
	if config.Wiring, err = graph.FromRows(m.Sources, start, source); err != nil {
		return nil, err
	}
	l, err := layers.NewSparse(config)
	if err != nil {
		return nil, err
	}
	copy(l.Weights().Values(), weights)
	if m.bias != nil {
		copy(l.Bias().Values(), m.bias)
	}
	return l, nil
}
