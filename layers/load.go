package layers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// Load reads a model file or a checkpoint. It refuses a damaged one. To predict and nothing else, package serve is faster and smaller.
func Load(path string) (*Network, error) { return modelfile.Load(path, Unmarshal) }

// Unmarshal is [Load] for a file's content, such as an embedded one.
func Unmarshal(content []byte) (*Network, error) {
	f, err := safetensors.Decode(content)
	if err != nil {
		return nil, err
	}
	return decode(f)
}

// Restore sets the network to a model file or [Network.Snapshot] of the same
// architecture; the wiring, the scaling and the exported fields of your own layers may differ. It first passes the snapshot's notes to
// accept, if that is not nil. On any error the network stays as it was.
func (n *Network) Restore(content []byte, accept func(notes map[string][]byte) error) (err error) {
	f, err := safetensors.Decode(content)
	if err != nil {
		return err
	}
	var a architecture
	if err := modelfile.Architecture(f, &a); err != nil {
		return err
	}
	undo, err := n.adoptFields(a)
	defer func() {
		if err != nil {
			undo()
		}
	}()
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
	n.Info.Lookback = a.Lookback // or the same weights would give other answers
	for l, scaling := range scalings {
		l.SetScaling(scaling)
	}
	return nil
}

// compare refuses another architecture, and returns its scalings.
func (n *Network) compare(a architecture) (scalings map[Rescaler]samples.Scaling, err error) {
	loss, err := describeLoss(n.loss)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(loss, a.lossDescription) || len(a.Layers) != len(n.body.parts) {
		return nil, fmt.Errorf("the saved network has %d layers and loss %v, want %d and %v",
			len(a.Layers), a.lossDescription, len(n.body.parts), loss)
	}
	scalings = map[Rescaler]samples.Scaling{}
	for i, l := range n.body.parts {
		got := a.Layers[i]
		if own, ok := optional[Rescaler](l); ok {
			if saved := rescalerLike(own, got); saved != nil {
				scalings[own] = saved.Scaling()
				continue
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

// rescalerLike returns the layer of a description if it differs from another at most in its scaling, and otherwise nil.
func rescalerLike(l Rescaler, d description) Rescaler {
	built, err := build([]description{d}, nil)
	if err != nil || d.Name != l.Name() || d.Kind != KindOf(l) || d.Inputs != l.Inputs() {
		return nil
	}
	if saved, ok := built[0].(Rescaler); ok && saved.Inverse() == l.Inverse() && saved.Inputs() == l.Inputs() {
		return saved
	}
	return nil
}

// equal compares two descriptions that were read.
func (d description) equal(other description) bool {
	var a, b any
	err := cmp.Or(json.Unmarshal(d.settings.(json.RawMessage), &a), json.Unmarshal(other.settings.(json.RawMessage), &b))
	return err == nil && reflect.DeepEqual(d.header, other.header) && reflect.DeepEqual(a, b)
}

// layers returns the described ones with their settings and wirings, and without their values.
func (a architecture) layers(f *safetensors.File) ([]Layer, error) {
	chain, err := build(a.Layers, f)
	if err != nil {
		return nil, err
	}
	return chain, setHeld(heldBy(foreignIn(chain...)), a.Held)
}

func decode(f *safetensors.File) (*Network, error) {
	var a architecture
	if err := modelfile.Architecture(f, &a); err != nil {
		return nil, err
	}
	loss, lossErr := a.build()
	chain, err := a.layers(f)
	if err = cmp.Or(lossErr, err); err != nil {
		return nil, err
	}
	n, err := newNetwork(loss, max(a.Tokens, 0), chain)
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
	if err := cmp.Or(n.checkUnsaved(a.Unsaved), n.decodeInfo(a.Info, f), n.checkTrials(f), n.checkLossTrial(f, a.lossDescription)); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *Network) decodeInfo(info Info, f *safetensors.File) (err error) {
	n.Info = info
	for _, s := range slices.Concat(slices.Collect(maps.Values(info.Learned))...) {
		if s.End < 1 || s.End > math.MaxInt32 || !(0 <= s.Share && s.Share < 1) {
			return fmt.Errorf("a validation split is %+v, want an end above 0 and a share from 0 to 1", s)
		}
	}
	if info.Schema != nil && f.Has(historyName) {
		info.Schema.History, err = safetensors.Get[byte](f, historyName, safetensors.AnyLength)
	}
	if err == nil && f.Has(textHistoryName) {
		n.Info.Read, err = safetensors.Get[byte](f, textHistoryName, safetensors.AnyLength)
	}
	return cmp.Or(err, n.signature().Check())
}
