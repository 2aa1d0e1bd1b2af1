package layers

import (
	"encoding/json"
	"fmt"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// The model file is described in docs/formats.md.
const (
	formatName    = "coppice"
	formatVersion = "2"
	historyName   = "history/rows"
	notePrefix    = "note/"
	dormantSuffix = "/dormant"
)

// An architecture is the part of a model file that is not tensors.
type architecture struct {
	Info
	Loss   Loss          `json:"loss"`
	Layers []description `json:"layers"`
	Frozen []string      `json:"frozen,omitempty"`
}

// A description is the part of a layer that is not tensors.
type description struct {
	Kind       string     `json:"kind"`
	Name       string     `json:"name"`
	Inputs     int        `json:"inputs"`
	Outputs    int        `json:"outputs"`
	Activation Activation `json:"activation,omitempty"`
	NoBias     bool       `json:"no_bias,omitempty"`
	Auxiliary  bool       `json:"auxiliary,omitempty"`
	Neurons
	Dynamics
	Bypass

	// Dropout.
	Rate float64 `json:"rate,omitempty"`
	Seed uint64  `json:"seed,omitempty"`

	datasets.Scaling
	Inverse bool `json:"inverse,omitempty"`
}

// Save writes the network to one safetensors file, replacing it atomically.
func (n *Network) Save(path string) error {
	content, err := n.MarshalBinary()
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return files.Replace(path, content)
}

// MarshalBinary returns the content of the file that [Network.Save] writes.
func (n *Network) MarshalBinary() ([]byte, error) {
	f, err := n.encode()
	if err != nil {
		return nil, err
	}
	return f.Encode()
}

// Snapshot returns a model file with all that training needs to go on: the
// parameters' slots, dormant edges, and the caller's own notes. [Network.Restore] reads it
// back, and [Load] takes it for a model.
func (n *Network) Snapshot(notes map[string][]byte) ([]byte, error) {
	f, err := n.encode()
	if err != nil {
		return nil, err
	}
	for _, p := range n.Params() {
		for name, values := range p.slots {
			safetensors.Put(f, p.name+"/"+name, values)
		}
	}
	for _, s := range n.Synapses() {
		if s.dormant != nil {
			putEdges(f, s.name+dormantSuffix, s.dormant, s.dormantWeights)
		}
	}
	for name, note := range notes {
		safetensors.Put(f, notePrefix+name, note)
	}
	return f.Encode()
}

func (n *Network) encode() (*safetensors.File, error) {
	f, a := safetensors.New(), architecture{Info: n.Info, Loss: n.loss}
	for _, l := range n.layers {
		a.Layers = append(a.Layers, l.describe())
	}
	for _, p := range n.Params() {
		if err := p.checkFinite(); err != nil {
			return nil, err
		}
		if p.Frozen && !p.blocked {
			a.Frozen = append(a.Frozen, p.name)
		}
	}
	for _, s := range n.Synapses() {
		putEdges(f, s.name, s.wiring, s.weights.values)
		if s.bias != nil {
			safetensors.Put(f, s.bias.name, s.bias.values)
		}
	}
	if s := n.Info.Schema; s != nil && s.History != nil {
		safetensors.Put(f, historyName, s.History)
	}
	text, err := json.Marshal(a)
	f.Metadata["format"], f.Metadata["version"], f.Metadata["network"] = formatName, formatVersion, string(text)
	return f, err
}

func (p *Param) checkFinite() error {
	if i := check.NonFinite(p.values); i >= 0 {
		return fmt.Errorf("%s[%d] is %v, want a finite number", p.name, i, p.values[i])
	}
	return nil
}
