package layers

import (
	"encoding/json"
	"slices"

	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// SnapshotNote returns one of the notes of a [Network.Snapshot], or nil if it has none of that name.
func SnapshotNote(content []byte, name string) ([]byte, error) {
	f, err := safetensors.Decode(content)
	if err != nil || !slices.Contains(f.Names(), notePrefix+name) {
		return nil, err
	}
	return safetensors.Get[byte](f, notePrefix+name, safetensors.AnyLength)
}

// TrimTo takes out the scalings and dropouts that a saved network lacks, so that [Network.Restore]
// accepts one that was built without them. It returns their names.
func (n *Network) TrimTo(content []byte) (removed []string, err error) {
	f, err := safetensors.Decode(content)
	if err != nil {
		return nil, err
	}
	var a architecture
	if err := modelfile.Architecture(f, &a); err != nil {
		return nil, err
	}
	saved, gone := namesIn(a.Layers), map[string]Layer{}
	for _, l := range leavesOf(n.body) {
		if !slices.Contains(saved, l.Name()) && isAdjustment(l) {
			removed, gone[l.Name()] = append(removed, l.Name()), nil
		}
	}
	if removed == nil {
		return nil, nil
	}
	parts, err := replaced(n.body.parts, gone)
	if err != nil {
		return nil, err
	}
	rest, err := newNetwork(n.loss, n.Info.Tokens, parts)
	if err != nil {
		return nil, err
	}
	n.body, n.synapses, n.foreign = rest.body, rest.synapses, rest.foreign
	n.built.Store(rest.built.Load())
	return removed, nil
}

// namesIn returns the names of some saved layers, and of all those inside them.
func namesIn(saved []description) (names []string) {
	for _, d := range saved {
		names = append(names, d.Name)
		var group groupSettings
		if text, ok := d.settings.(json.RawMessage); ok && json.Unmarshal(text, &group) == nil {
			names = append(names, namesIn(group.Layers)...)
		}
	}
	return names
}

// isAdjustment reports whether a layer only scales its values by fixed numbers, or drops some in training.
func isAdjustment(l Layer) bool {
	g, err := GraphOf(l)
	doesMore := func(n *ops.Node) bool {
		_, scales := n.Op.(ops.Scale)
		_, drops := n.Op.(ops.Dropout)
		return !scales && !drops
	}
	return err == nil && len(l.Params()) == 0 && len(g.Nodes) > 0 && !slices.ContainsFunc(g.Nodes, doesMore)
}
