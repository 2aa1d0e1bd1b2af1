package layers

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// Save writes the wirings and all values to one safetensors file, replacing it atomically.
// The graph itself is not in the file: build it again, and call [Model.Load].
func (m *Model) Save(path string) error { return save(path, m.encode) }

// Snapshot is [Network.Snapshot].
func (m *Model) Snapshot(notes map[string][]byte) ([]byte, error) {
	return marshal(m.encode, m.params, notes)
}

func (m *Model) encode() (*safetensors.File, error) {
	if err := cmp.Or(m.follow(), m.checkFields()); err != nil {
		return nil, err
	}
	f := safetensors.New()
	_, err := putParams(f, m.params)
	f.Metadata["format"], f.Metadata["version"], f.Metadata["params"] = modelfile.WeightsFormat, "1", m.contents()
	f.Metadata["fields"] = m.fields
	return f, err
}

// contents lists the parameters with their shapes.
func (m *Model) contents() string {
	return strings.Join(slices.Sorted(slices.Values(lists.Map(m.params, func(p *Param) string {
		switch {
		case p.synapses != nil:
			return fmt.Sprint(p.name, []int{p.Wiring().Sources(), p.Wiring().Targets()})
		case p.shape != nil:
			return fmt.Sprint(p.name, p.shape)
		}
		return fmt.Sprint(p.name, []int{len(p.values)})
	}))), ", ")
}

// Load sets the model to a file that a model of the same parameters saved.
func (m *Model) Load(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := m.Restore(content, nil); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Restore is [Network.Restore]. What is frozen stays so.
func (m *Model) Restore(content []byte, accept func(notes map[string][]byte) error) error {
	f, err := safetensors.Decode(content)
	switch err = cmp.Or(err, m.follow()); {
	case err != nil:
		return err
	case f.Metadata["format"] != modelfile.WeightsFormat || f.Metadata["version"] != "1":
		return fmt.Errorf("the format is %q %s, want %q 1, as Model.Save writes it",
			f.Metadata["format"], f.Metadata["version"], modelfile.WeightsFormat)
	case f.Metadata["params"] != m.contents():
		return fmt.Errorf("the file has %s; want %s", f.Metadata["params"], m.contents())
	case cmp.Or(f.Metadata["fields"], m.fields) != m.fields:
		return fmt.Errorf("the saved layers have the fields %s, want %s: set them before you build the graph", f.Metadata["fields"], m.fields)
	}
	m.stale = true
	frozen := lists.Map(lists.Filter(m.params, func(p *Param) bool { return p.Frozen }), (*Param).Name)
	return cmp.Or(restore(f, m.params, frozen, accept), m.follow())
}
