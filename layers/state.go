package layers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A state is all of a parameter that changes.
type state struct {
	values, grad []float32
	slots        map[string][]float32
	frozen       bool
	edges
}

// edges are the part of synapses that rewiring changes.
type edges struct {
	wiring         *graph.Wiring
	sparse         ops.Tensor    // of the wiring, without weights
	keptSigns      []int8        // of its edges, or nil
	dormant        *graph.Wiring // or nil
	dormantWeights []float32
}

func (p *Param) state() state {
	s := state{values: p.values, grad: p.grad, slots: p.slots, frozen: p.Frozen}
	if p.synapses != nil {
		s.edges = p.synapses.edges
	}
	return s
}

func (p *Param) set(s state) {
	p.values, p.grad, p.slots, p.Frozen = s.values, s.grad, s.slots, s.frozen || p.blocked
	if p.synapses != nil {
		p.synapses.edges = s.edges
	}
}

// The names of tensors that only a snapshot has.
const (
	notePrefix    = "note/"
	dormantSuffix = "/dormant"
)

// putParams stores the values and wirings, and returns the names of what is frozen.
func putParams(f *safetensors.File, params []*Param) (frozen []string, err error) {
	for _, p := range params {
		if err := modelfile.CheckFinite(p.name, p.values); err != nil {
			return nil, err
		}
		if s := p.synapses; s != nil {
			modelfile.PutMatrix(f, s.name, constant{p}.Tensor())
		} else {
			safetensors.Put(f, p.name, p.values, p.shape...)
		}
		if p.Frozen && !p.blocked && p.role != Statistic {
			frozen = append(frozen, p.name)
		}
	}
	return frozen, nil
}

// putProgress stores what training needs to go on.
func putProgress(f *safetensors.File, params []*Param, notes map[string][]byte) {
	for _, p := range params {
		for name, values := range p.slots {
			safetensors.Put(f, p.name+"/"+name, values)
		}
		if s := p.synapses; s != nil && s.dormant != nil {
			modelfile.PutEdges(f, s.name+dormantSuffix, s.dormant, s.dormantWeights)
		}
	}
	for name, note := range notes {
		safetensors.Put(f, notePrefix+name, note)
	}
}

// getState reads what putParams stored.
func (p *Param) getState(f *safetensors.File, frozen []string) (s state, err error) {
	s = state{slots: map[string][]float32{}, frozen: p.role == Statistic || slices.Contains(frozen, p.name)}
	var values []float32
	if p.synapses == nil {
		values, err = modelfile.GetValues(f, p.name, len(p.values))
	} else if s.sparse, err = p.synapses.getMatrix(f); err == nil {
		values, s.wiring, s.sparse.Floats = s.sparse.Floats, s.sparse.Wiring, nil
		s.keptSigns = p.synapses.neurons.signsOf(s.wiring)
	}
	s.values = append(newValues(len(values))[:0], values...)
	return s, err
}

func (s *Synapses) getMatrix(f *safetensors.File) (ops.Tensor, error) {
	matrix, hasWiring := s.sparse, s.readFrom == f
	if s.readFrom = nil; !hasWiring {
		wiring, err := modelfile.GetWiring(f, s.name, s.wiring.Shape())
		if err != nil {
			return matrix, fmt.Errorf("layer %q: %w", s.name, err)
		}
		matrix = ops.Sparse(wiring, nil)
	}
	return modelfile.GetWeights(f, s.name, matrix)
}

// getProgress adds to a state what putProgress stored.
func (p *Param) getProgress(f *safetensors.File, s *state) (err error) {
	for _, name := range f.Names() {
		if slot, ok := strings.CutPrefix(name, p.name+"/"); ok {
			if s.slots[slot], err = safetensors.Get[float32](f, name, len(s.values)); err != nil {
				return err
			}
		}
	}
	if p.synapses == nil || !f.Has(p.synapses.name+dormantSuffix+".weight") {
		return nil
	}
	name := p.synapses.name + dormantSuffix
	if s.dormant, err = modelfile.GetWiring(f, name, s.wiring.Shape()); err != nil {
		return fmt.Errorf("layer %q: dormant edges: %w", p.synapses.name, err)
	}
	s.dormantWeights, err = safetensors.Get[float32](f, name+".weight", s.dormant.Len())
	return err
}

// restore sets all parameters to a snapshot or, on an error, none. Before that, accept sees the notes.
func restore(f *safetensors.File, params []*Param, frozen []string, accept func(notes map[string][]byte) error) (err error) {
	states, notes := make([]state, len(params)), map[string][]byte{}
	for i, p := range params {
		if states[i], err = p.getState(f, frozen); err != nil {
			return err
		}
		if states[i].sparse.Quantizer != nil || p.isQuantized() {
			return ErrQuantized
		}
		if err := p.getProgress(f, &states[i]); err != nil {
			return err
		}
	}
	for _, name := range f.Names() {
		if note, ok := strings.CutPrefix(name, notePrefix); ok && err == nil {
			notes[note], err = safetensors.Get[byte](f, name, safetensors.AnyLength)
		}
	}
	if err == nil && accept != nil {
		err = accept(notes)
	}
	if err != nil {
		return err
	}
	for i, p := range params {
		if p.synapses == nil { // in place, since graphs may hold that memory
			states[i].values = p.values[:copy(p.values, states[i].values)]
		}
		p.set(states[i])
	}
	return nil
}

// checkNames refuses parameters that a file could not tell apart.
func checkNames(params []*Param) error {
	names := map[string]bool{}
	for _, p := range params {
		switch {
		case p == nil:
			return errors.New("a layer lists a nil parameter")
		case p.name == "" || names[p.name] || strings.Contains(p.name, "/") || p.name+"/" == notePrefix:
			return fmt.Errorf("a parameter is named %q, want each to be listed once, with a name of its own and no slash", p.name)
		}
		names[p.name] = true
	}
	return nil
}
