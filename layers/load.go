package layers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// Load reads a model file or a checkpoint. It refuses a damaged one.
func Load(path string) (*Network, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	n, err := Unmarshal(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// Unmarshal is [Load] for a file's content, such as an embedded one.
func Unmarshal(content []byte) (*Network, error) {
	f, err := safetensors.Decode(content)
	if err != nil {
		return nil, err
	}
	return decode(f)
}

// Restore sets the network to a model file or [Network.Snapshot] of the same
// architecture; the wiring and the scaling may differ. It first passes the snapshot's notes to
// accept, if that is not nil. On any error the network stays as it was.
func (n *Network) Restore(content []byte, accept func(notes map[string][]byte) error) error {
	f, err := safetensors.Decode(content)
	if err != nil {
		return err
	}
	saved, err := decode(f)
	if err != nil {
		return err
	}
	if err := n.sameArchitecture(saved); err != nil {
		return err
	}
	notes, err := saved.decodeState(f)
	if err == nil && accept != nil {
		err = accept(notes)
	}
	if err != nil {
		return err
	}
	for i, from := range saved.Synapses() {
		s := n.Synapses()[i]
		s.wiring, s.matrix, s.dormant, s.dormantWeights = from.wiring, from.matrix, from.dormant, from.dormantWeights
	}
	for i, from := range saved.layers {
		if scale, ok := from.(*Scale); ok {
			n.layers[i].(*Scale).scaling = scale.scaling
		}
	}
	params := n.Params()
	for i, from := range saved.Params() {
		if params[i].blocked {
			from.Block(true)
		}
		*params[i] = *from
	}
	return nil
}

func (n *Network) sameArchitecture(saved *Network) error {
	if saved.loss != n.loss || len(saved.layers) != len(n.layers) {
		return fmt.Errorf("the saved network has %d layers and loss %s, want %d and %s", len(saved.layers), saved.loss, len(n.layers), n.loss)
	}
	for i, l := range n.layers {
		got, want := saved.layers[i].describe(), l.describe()
		if got.Scaling = want.Scaling; !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the saved layer %q (%s, %d → %d) differs in size or settings from layer %q (%s, %d → %d)",
				got.Name, got.Kind, got.Inputs, got.Outputs, want.Name, want.Kind, want.Inputs, want.Outputs)
		}
	}
	return nil
}

func decode(f *safetensors.File) (*Network, error) {
	if format := f.Metadata["format"]; format != formatName {
		return nil, fmt.Errorf("the format is %q, want %q", format, formatName)
	}
	version := f.Metadata["version"]
	if version != "1" && version != formatVersion {
		return nil, fmt.Errorf("the format version is %q, want 1 to %s: a newer Coppice may read it", version, formatVersion)
	}
	var a architecture
	if err := json.Unmarshal([]byte(f.Metadata["network"]), &a); err != nil {
		return nil, fmt.Errorf("the architecture is damaged: %w", err)
	}
	chain := make([]Layer, len(a.Layers))
	for i, d := range a.Layers {
		var err error
		if chain[i], err = d.decode(f); err != nil {
			return nil, err
		}
	}
	n, err := NewNetwork(a.Loss, chain...)
	if err != nil {
		return nil, err
	}
	if version == "1" { // in which only the named sets and IDX folders had both a name and a shape
		a.Images = a.Schema == nil && a.Data != "" && len(a.Shape) > 1
	}
	if err := n.decodeInfo(a.Info, f); err != nil {
		return nil, err
	}
	for _, p := range n.Params() {
		values, err := safetensors.Get[float32](f, p.name, len(p.values))
		if err != nil {
			return nil, err
		}
		copy(p.values, values)
		if err := p.checkFinite(); err != nil {
			return nil, err
		}
		p.Frozen = slices.Contains(a.Frozen, p.name)
	}
	return n, nil
}

func (n *Network) decodeInfo(info Info, f *safetensors.File) (err error) {
	n.Info = info
	if info.Classes != nil && len(info.Classes) != n.Outputs() {
		return fmt.Errorf("there are %d class names, want one for each of the %d outputs", len(info.Classes), n.Outputs())
	}
	for _, s := range slices.Concat(slices.Collect(maps.Values(info.Learned))...) {
		if s.End < 1 || s.End > math.MaxInt32 || !(0 <= s.Share && s.Share < 1) {
			return fmt.Errorf("a validation split is %+v, want an end above 0 and a share from 0 to 1", s)
		}
	}
	if info.Schema == nil {
		return nil
	}
	if f.Has(historyName) {
		info.Schema.History, err = safetensors.Get[byte](f, historyName, safetensors.AnyLength)
	}
	return cmp.Or(err, info.Schema.Check(n.Inputs(), n.Outputs()))
}

// decode returns the described layer, with its wiring and with zero weights.
func (d description) decode(f *safetensors.File) (Layer, error) {
	switch d.Kind {
	case "dropout":
		return NewDropout(d.Name, d.Inputs, d.Rate, d.Seed)
	case "scale":
		return NewScale(d.Name, d.Scaling, d.Inverse)
	}
	wiring, err := getWiring(f, d.Name, graph.Shape{Sources: d.Inputs, Targets: d.Outputs})
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", d.Name, err)
	}
	return d.build(wiring)
}

// build returns the described layer with the given wiring and with zero weights.
func (d description) build(wiring *graph.Wiring) (weighted, error) {
	s, err := newSynapses(Config{Name: d.Name, Wiring: wiring, NoBias: d.NoBias, Auxiliary: d.Auxiliary, Neurons: d.Neurons}, d.Activation)
	if err != nil {
		return nil, err
	}
	switch d.Kind {
	case "sparse":
		return &Sparse{s}, nil
	case "recurrent":
		return newRecurrent(s, d.Dynamics)
	case "relay":
		return newRelay(s, d.Bypass)
	}
	return nil, fmt.Errorf("layer %q is of the unknown kind %q", d.Name, d.Kind)
}

// decodeState reads what Snapshot adds to a model.
func (n *Network) decodeState(f *safetensors.File) (notes map[string][]byte, err error) {
	notes, params := map[string][]byte{}, n.Params()
	for _, s := range n.Synapses() {
		if err := s.decodeDormant(f); err != nil {
			return nil, fmt.Errorf("layer %q: dormant edges: %w", s.name, err)
		}
	}
	for _, name := range f.Names() {
		owner, slot, _ := strings.Cut(name, "/")
		if owner+"/" == notePrefix {
			notes[slot], err = safetensors.Get[byte](f, name, safetensors.AnyLength)
		} else if i := slices.IndexFunc(params, func(p *Param) bool { return p.name == owner }); i >= 0 && name != owner {
			params[i].slots[slot], err = safetensors.Get[float32](f, name, len(params[i].values))
		}
		if err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func (s *Synapses) decodeDormant(f *safetensors.File) (err error) {
	name := s.name + dormantSuffix
	if !f.Has(name + ".weight") {
		return nil
	}
	if s.dormant, err = getWiring(f, name, s.wiring.Shape()); err != nil {
		return err
	}
	s.dormantWeights, err = safetensors.Get[float32](f, name+".weight", s.dormant.Len())
	return err
}
