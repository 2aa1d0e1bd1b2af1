package layers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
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
	a, err := decodeArchitecture(f)
	if err != nil {
		return err
	}
	scalings, err := n.compare(a)
	if err != nil {
		return err
	}
	if err := restore(f, n.Params(), a.Frozen, accept); err != nil {
		return err
	}
	n.calibrator = nil
	for l, scaling := range scalings {
		l.scaling = scaling
	}
	return nil
}

// compare refuses another architecture, and returns its scalings.
func (n *Network) compare(a architecture) (scalings map[*Scale]samples.Scaling, err error) {
	loss, err := describeLoss(n.loss)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(loss, a.lossDescription) || len(a.Layers) != len(n.body.parts) {
		return nil, fmt.Errorf("the saved network has %d layers and loss %v, want %d and %v",
			len(a.Layers), a.lossDescription, len(n.body.parts), loss)
	}
	scalings = map[*Scale]samples.Scaling{}
	for i, l := range n.body.parts {
		got := a.Layers[i]
		if scale, ok := l.(*Scale); ok {
			if saved, err := build(a.Layers[i:i+1], nil); err == nil && KindOf(saved[0]) == KindOf(l) && saved[0].Inputs() == l.Inputs() {
				scalings[scale], l = saved[0].(*Scale).scaling, &Scale{scale.Base, saved[0].(*Scale).scaling, scale.inverse}
			}
		}
		var want description
		text, err := json.Marshal(describe(l))
		if err = cmp.Or(err, json.Unmarshal(text, &want)); err != nil {
			return nil, err
		}
		if !got.equal(want) {
			return nil, fmt.Errorf("the saved layer %q (%s, %d → %d) differs in size or settings from layer %q (%s, %d → %d)",
				got.Name, got.Kind, got.Inputs, got.Outputs, want.Name, want.Kind, want.Inputs, want.Outputs)
		}
	}
	return scalings, nil
}

// equal compares two descriptions that were read.
func (d description) equal(other description) bool {
	var a, b any
	err := cmp.Or(json.Unmarshal(d.settings.(json.RawMessage), &a), json.Unmarshal(other.settings.(json.RawMessage), &b))
	return err == nil && reflect.DeepEqual(d.header, other.header) && reflect.DeepEqual(a, b)
}

func decodeArchitecture(f *safetensors.File) (a architecture, err error) {
	if format := f.Metadata["format"]; format == modelFormat {
		return a, errors.New("the file has the weights of a graph of your own: want a network, or Model.Load")
	} else if format != formatName {
		return a, fmt.Errorf("the format is %q, want %q", format, formatName)
	}
	version := f.Metadata["version"]
	if version != "1" && version != formatVersion {
		return a, fmt.Errorf("the format version is %q, want 1 to %s: a newer Coppice may read it", version, formatVersion)
	}
	if err := json.Unmarshal([]byte(f.Metadata["network"]), &a); err != nil {
		return a, fmt.Errorf("the architecture is damaged: %w", err)
	}
	if version == "1" { // in which only the named sets and IDX folders had both a name and a shape
		a.Images = a.Schema == nil && a.Data != "" && len(a.Shape) > 1
	}
	return a, nil
}

func decode(f *safetensors.File) (*Network, error) {
	a, err := decodeArchitecture(f)
	if err != nil {
		return nil, err
	}
	loss, lossErr := a.build()
	chain, err := build(a.Layers, f)
	if err = cmp.Or(lossErr, err); err != nil {
		return nil, err
	}
	n, err := NewNetwork(loss, chain...)
	if err != nil {
		return nil, err
	}
	for _, p := range n.Params() {
		s, err := p.getState(f, a.Frozen)
		if err != nil {
			return nil, err
		}
		p.set(s)
	}
	if err := cmp.Or(n.decodeInfo(a.Info, f), n.checkTrial(f), n.checkLossTrial(f, a.lossDescription)); err != nil {
		return nil, err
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
