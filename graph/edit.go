package graph

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
)

// An Edit is a change to the edges of one layer of a [Circuit].
type Edit struct {
	Layer string
	// Set, if not nil, has a new weight for each present edge. It comes first, and the edges keep their slots.
	Set []float32
	// Bias, if not nil, has a new one for each target.
	Bias []float32
	// Remove lists edges that go for good. They may be dormant.
	Remove []Edge
	// Suspend lists edges that turn dormant: they cost nothing and carry no
	// signal, but keep their weight.
	Suspend []Edge
	// Add lists edges that are absent, dormant or being removed. A dormant one
	// returns with its weight, and any other starts at zero.
	Add []Edge
	// Weights, if not nil, has another starting weight for each added edge.
	Weights []float32
}

// Origins gives, for each edge of an edited layer, its number before the edit,
// or -1 if it was added.
type Origins []int32

// Move returns per-edge values in the order after the edit, with zero for an added edge.
func (o Origins) Move(values []float32) []float32 {
	moved := make([]float32, len(o), len(o)+1)
	for i, from := range o {
		if from >= 0 {
			moved[i] = values[from]
		}
	}
	return moved
}

// Then returns the origins of two edits in a row. Nil stands for one that changes nothing.
func (o Origins) Then(next Origins) Origins {
	if next == nil {
		return o
	}
	both := slices.Clone(next)
	for i, from := range next {
		if o != nil && from >= 0 {
			both[i] = o[from]
		}
	}
	return both
}

// Edited returns the circuit as it is after the edits, at most one for each layer,
// and each layer's origins, which are nil if it stays as it is. It changes nothing.
func (c *Circuit) Edited(edits []Edit) (*Circuit, []Origins, error) {
	next, origins := *c, make([]Origins, len(c.Layers))
	next.Layers = slices.Clone(c.Layers)
	for k, edit := range edits {
		i, err := c.Find(edit.Layer)
		switch {
		case err != nil:
			return nil, nil, err
		case slices.ContainsFunc(edits[:k], func(e Edit) bool { return e.Layer == edit.Layer }):
			return nil, nil, fmt.Errorf("layer %q has two edits, want one", edit.Layer)
		case len(edit.Set)+len(edit.Bias)+len(edit.Remove)+len(edit.Suspend)+len(edit.Add)+len(edit.Weights) == 0:
			continue
		}
		if next.Layers[i], origins[i], err = c.Layers[i].edited(edit); err != nil {
			return nil, nil, fmt.Errorf("layer %q: %w", edit.Layer, err)
		}
	}
	return &next, origins, nil
}

// Isolate returns the edits that remove all edges into and out of the neurons that
// some terms stand for: names, groups and the like, as for [Graph.Select].
func (c *Circuit) Isolate(terms ...string) ([]Edit, error) {
	neurons, err := c.Cells().Select(terms...)
	if err != nil {
		return nil, err
	}
	return c.Without(mark(c.Neurons, neurons)), nil
}

// Without returns the edits that remove all edges into and out of some neurons. It takes a mark for each of the circuit's.
func (c *Circuit) Without(marks []bool) []Edit {
	gone := make([]bool, c.Neurons)
	copy(gone, marks)
	edits := make([]Edit, len(c.Layers))
	for i, l := range c.Layers {
		edits[i].Layer = l.Name
		for _, e := range l.Wiring.All() {
			if gone[l.Sources[l.SourceOf(e)]] || gone[l.Targets[e.Target]] {
				edits[i].Remove = append(edits[i].Remove, e)
			}
		}
	}
	return edits
}

func (l *Layer) edited(edit Edit) (*Layer, Origins, error) {
	if edit.Weights != nil && len(edit.Weights) != len(edit.Add) {
		return nil, nil, fmt.Errorf("there are %d weights, want one for each of the %d added edges", len(edit.Weights), len(edit.Add))
	}
	if i := check.NonFinite(edit.Weights); i >= 0 {
		return nil, nil, fmt.Errorf("edge %v has the weight %v, want a finite number", edit.Add[i], edit.Weights[i])
	}
	if edit.Bias != nil {
		if len(edit.Bias) != len(l.Bias) || check.NonFinite(edit.Bias) >= 0 {
			return nil, nil, fmt.Errorf("the edit sets %d biases, want a finite one for each of the layer's %d", len(edit.Bias), len(l.Bias))
		}
		l = new(*l)
		l.Bias = slices.Clone(edit.Bias)
	}
	weights := l.Weights
	if edit.Set != nil {
		if weights = edit.Set; len(weights) != l.Wiring.Len() || check.NonFinite(weights) >= 0 {
			return nil, nil, fmt.Errorf("the edit sets %d weights, want a finite one for each of the %d edges", len(weights), l.Wiring.Len())
		}
	}
	active, dormant := newDraft(l.Wiring, weights), newDraft(l.Dormant, l.DormantWeights)
	if l.Dormant == nil {
		dormant.wiring = newEmpty(l.Wiring.Sources(), l.Wiring.Targets())
	}
	for _, e := range edit.Remove {
		if _, ok := active.take(e); !ok {
			if _, ok = dormant.take(e); !ok {
				return nil, nil, fmt.Errorf("edge %v is to be removed, but is absent or listed twice", e)
			}
		}
	}
	for _, e := range edit.Suspend {
		weight, ok := active.take(e)
		if !ok {
			return nil, nil, fmt.Errorf("edge %v is to be suspended, but is not active or is listed twice", e)
		}
		dormant.put(e, weight)
	}
	for i, e := range edit.Add {
		if !l.Wiring.inRange(e) {
			return nil, nil, l.Wiring.outOfRange(e)
		}
		weight, _ := dormant.take(e)
		if edit.Weights != nil {
			weight = edit.Weights[i]
		}
		active.put(e, weight)
	}
	return l.drafted(active, dormant)
}

// drafted returns a copy of the layer with the edges of two drafts.
func (l *Layer) drafted(active, dormant *draft) (_ *Layer, origins Origins, err error) {
	next := *l
	if next.Wiring, next.Weights, origins, err = active.merge(); err != nil {
		return nil, nil, err
	}
	for _, e := range dormant.added {
		if _, found := next.Wiring.Find(Edge{int(e.source), int(e.target)}); found {
			return nil, nil, fmt.Errorf("edge %d→%d is both suspended and added, want one of them", e.source, e.target)
		}
	}
	if next.Dormant, next.DormantWeights, _, err = dormant.merge(); err == nil && next.Dormant.Len() == 0 {
		next.Dormant, next.DormantWeights = nil, nil
	}
	return &next, origins, err
}

// A draft is a weighted wiring with changes noted beside it.
type draft struct {
	wiring  *Wiring
	weights []float32
	taken   []bool
	added   []weightedEdge
}

func newDraft(w *Wiring, weights []float32) *draft {
	return &draft{wiring: w, weights: weights, taken: make([]bool, len(weights))}
}

func (d *draft) take(e Edge) (weight float32, ok bool) {
	i, found := d.wiring.Find(e)
	if !found || d.taken[i] {
		return 0, false
	}
	d.taken[i] = true
	return d.weights[i], true
}

func (d *draft) put(e Edge, weight float32) {
	d.added = append(d.added, weightedEdge{int32(e.Source), int32(e.Target), float64(weight)})
}

// merge carries the changes out, in one pass over the edges.
func (d *draft) merge() (*Wiring, []float32, Origins, error) {
	slices.SortFunc(d.added, compareWeighted)
	old, added, most := d.wiring, d.added, len(d.weights)+len(d.added)
	if err := checkSize(old.Sources(), old.Targets(), most); err != nil {
		return nil, nil, nil, err
	}
	for _, taken := range d.taken {
		if taken {
			most--
		}
	}
	w, weights, origins := newEmpty(old.Sources(), old.Targets()), make([]float32, most, most+1), make(Origins, most)
	w.source = make([]int32, most)
	n := int32(0)
	for t := range int32(old.Targets()) {
		for i, end := old.start[t], old.start[t+1]; ; {
			limit, more := int32(old.sources), len(added) > 0 && added[0].target == t
			if more {
				limit = added[0].source
			}
			for ; i < end && old.source[i] <= limit; i++ {
				if !d.taken[i] {
					w.source[n], weights[n], origins[n] = old.source[i], d.weights[i], i
					n++
				}
			}
			if !more {
				break
			}
			if n > w.start[t] && w.source[n-1] == limit {
				return nil, nil, nil, fmt.Errorf("edge %d→%d is to be added, but is present or listed twice", limit, t)
			}
			w.source[n], weights[n], origins[n] = limit, float32(added[0].weight), -1
			n, added = n+1, added[1:]
		}
		w.start[t+1] = n
	}
	return w, weights, origins, nil
}
