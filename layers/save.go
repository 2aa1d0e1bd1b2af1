package layers

import (
	"encoding/json"
	"fmt"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// The model file is described in docs/formats.md.
const (
	historyName     = "history/rows"
	textHistoryName = "history/text"
	lossTrialName   = "trial/loss"
)

// An architecture is the part of a model file that is not tensors.
type architecture struct {
	Info
	lossDescription
	Layers []description `json:"layers"`
	Held   []heldLayer   `json:"held,omitempty"`
	Frozen []string      `json:"frozen,omitempty"`
	// Unsaved has a digest of each layer whose settings are not all in the file.
	Unsaved map[string]string `json:"unsaved,omitempty"`
	// Graph is what the layers compute, for package serve. It is nil if one of them is opaque,
	// or if the network is an imported graph, which that package builds by itself.
	Graph *modelfile.Graph `json:"graph,omitempty"`
}

// Save writes the network to one safetensors file, replacing it atomically.
func (n *Network) Save(path string) error { return save(path, n.encode) }

// MarshalBinary returns the content of the file that [Network.Save] writes.
func (n *Network) MarshalBinary() ([]byte, error) { return marshal(n.encode, nil, nil) }

// Snapshot returns a model file with all that training needs to go on: the
// parameters' slots, dormant edges, and the caller's own notes. [Network.Restore] reads it
// back, and [Load] takes it for a model.
func (n *Network) Snapshot(notes map[string][]byte) ([]byte, error) {
	return marshal(n.encode, n.Params(), notes)
}

func save(path string, encode func() (*safetensors.File, error)) error {
	content, err := marshal(encode, nil, nil)
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return files.Replace(path, content)
}

// marshal returns the content of a file, with the progress of some parameters, and some notes.
func marshal(encode func() (*safetensors.File, error), training []*Param, notes map[string][]byte) ([]byte, error) {
	f, err := encode()
	if err != nil {
		return nil, err
	}
	putProgress(f, training, notes)
	return f.Encode()
}

func (n *Network) encode() (_ *safetensors.File, err error) {
	if err := n.checkCalibrated(); err != nil {
		return nil, err
	}
	f, a := safetensors.New(), architecture{Info: n.Info, Layers: lists.Map(n.body.parts, describe)}
	if a.lossDescription, err = describeLoss(n.loss); err != nil {
		return nil, err
	}
	if a.Frozen, err = putParams(f, n.Params()); err != nil {
		return nil, err
	}
	if s := n.Info.Schema; s != nil && s.History != nil {
		safetensors.Put(f, historyName, s.History)
	}
	if n.Info.Read != nil {
		safetensors.Put(f, textHistoryName, []byte(n.Info.Read))
	}
	if a.Held, err = describeHeld(heldBy(n.foreign)); err != nil {
		return nil, err
	}
	a.Unsaved = n.unsavedIn(a, f)
	n.putTrials(f)
	b, err := n.build()
	if err != nil {
		return nil, err
	}
	if imported, _ := n.Source(); imported == nil && !b.hasOpaque {
		if a.Graph, err = modelfile.PutGraph(f, b.Graph); err != nil {
			return nil, err
		}
	}
	if loss := n.lossTrial(); loss != nil {
		safetensors.Put(f, lossTrialName, loss)
	}
	text, err := json.Marshal(a)
	f.Metadata["format"], f.Metadata["version"], f.Metadata["network"] = modelfile.Format, modelfile.Version, string(text)
	return f, err
}
