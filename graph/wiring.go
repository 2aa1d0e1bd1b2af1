package graph

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/memory"
)

// The limits on the size of one wiring.
const (
	MaxNeurons = kernel.MaxNeurons
)

// An Edge carries the output of neuron Source to neuron Target.
type Edge struct{ Source, Target int }

func (e Edge) String() string { return fmt.Sprintf("%d→%d", e.Source, e.Target) }

// Compare orders edges as a [Wiring] does: by target, then by source.
func (e Edge) Compare(other Edge) int {
	if e.Target != other.Target {
		return cmp.Compare(e.Target, other.Target)
	}
	return cmp.Compare(e.Source, other.Source)
}

// A Wiring is an immutable set of edges from one group of neurons to another,
// or to the same group.
//
// Its edges are numbered by target, then by source. Weights and all other
// per-edge values are slices in that order.
type Wiring struct {
	sources int
	start   []int32 // the edges into target t are start[t] to start[t+1]
	source  []int32
}

// NewWiring returns the wiring with the given edges, which may come in any
// order but only once each.
func NewWiring(sources, targets int, edges []Edge) (*Wiring, error) {
	if err := checkSize(sources, targets, len(edges)); err != nil {
		return nil, err
	}
	w := &Wiring{sources, make([]int32, targets+1), make([]int32, len(edges))}
	for _, e := range edges {
		if !w.inRange(e) {
			return nil, w.outOfRange(e)
		}
		w.start[e.Target+1]++
	}
	w.finish()
	next := slices.Clone(w.start)
	for _, e := range edges {
		w.source[next[e.Target]] = int32(e.Source)
		next[e.Target]++
	}
	for t := range targets {
		slices.Sort(w.into(t))
	}
	return FromRows(sources, w.start, w.source)
}

// FromRows returns the wiring in which target t has edges from the ascending
// sources source[start[t]:start[t+1]]: SciPy's indptr and indices. It keeps both
// slices, which must not change afterwards.
func FromRows(sources int, start, source []int32) (*Wiring, error) {
	w := &Wiring{sources, start, source}
	if err := checkSize(sources, w.Targets(), len(source)); err != nil {
		return nil, err
	}
	if start[0] != 0 || int(start[w.Targets()]) != len(source) || !slices.IsSorted(start) {
		return nil, fmt.Errorf("row starts must rise from 0 to the %d edges", len(source))
	}
	for t := range w.Targets() {
		last := int32(-1)
		for _, s := range w.into(t) {
			switch e := (Edge{int(s), t}); {
			case s < 0 || int(s) >= sources:
				return nil, fmt.Errorf("edge %v is out of range: want sources 0 to %d", e, sources-1)
			case s == last:
				return nil, fmt.Errorf("edge %v is given twice, want it once", e)
			case s < last:
				return nil, fmt.Errorf("edge %v follows source %d, want ascending sources", e, last)
			}
			last = s
		}
	}
	return w, nil
}

// Full returns the wiring with every edge.
func Full(sources, targets int) (*Wiring, error) {
	if err := checkSize(sources, targets, sources*targets); err != nil {
		return nil, err
	}
	w := &Wiring{sources, make([]int32, 1, targets+1), make([]int32, 0, sources*targets)}
	for range targets {
		for s := range int32(sources) {
			w.source = append(w.source, s)
		}
		w.start = append(w.start, int32(len(w.source)))
	}
	return w, nil
}

func newEmpty(sources, targets int) *Wiring {
	return &Wiring{sources: sources, start: make([]int32, targets+1)}
}

// add appends the next edge, in order, to a wiring under construction.
func (w *Wiring) add(e Edge) {
	w.source = append(w.source, int32(e.Source))
	w.start[e.Target+1]++
}

// finish turns the counts that add made into starts.
func (w *Wiring) finish() {
	for t := range w.Targets() {
		w.start[t+1] += w.start[t]
	}
}

func checkSize(sources, targets, edges int) error {
	if min(sources, targets) < 1 || max(sources, targets) > MaxNeurons {
		return fmt.Errorf("a wiring has %d sources and %d targets, want 1 to %d of each", sources, targets, MaxNeurons)
	}
	if err := memory.Check(fmt.Sprintf("a wiring of %d edges", edges), float64(edges)*memory.BuiltEdge); err != nil {
		return err
	}
	if edges < 0 || edges > limit.Edges {
		return fmt.Errorf("a wiring has %d edges, want 0 to %d", edges, limit.Edges)
	}
	return nil
}

func (w *Wiring) inRange(e Edge) bool {
	return 0 <= e.Source && e.Source < w.sources && 0 <= e.Target && e.Target < w.Targets()
}

func (w *Wiring) outOfRange(e Edge) error {
	return fmt.Errorf("edge %v is out of range: want sources 0 to %d and targets 0 to %d", e, w.sources-1, w.Targets()-1)
}

// Sources returns the number of neurons that edges may start at.
func (w *Wiring) Sources() int { return w.sources }

// Targets returns the number of neurons that edges may end at.
func (w *Wiring) Targets() int { return len(w.start) - 1 }

// Len returns the number of edges.
func (w *Wiring) Len() int { return len(w.source) }

// Possible returns the number of edges that the full wiring has.
func (w *Wiring) Possible() int { return w.Sources() * w.Targets() }

// Density returns the share of possible edges that are present.
func (w *Wiring) Density() float64 { return float64(w.Len()) / float64(w.Possible()) }

// Rows returns the slices that [FromRows] describes. They must not be changed.
func (w *Wiring) Rows() (start, source []int32) { return w.start, w.source }

// All yields each edge with its number, in order.
func (w *Wiring) All() iter.Seq2[int, Edge] {
	return func(yield func(int, Edge) bool) {
		for t := range w.Targets() {
			for i := w.start[t]; i < w.start[t+1]; i++ {
				if !yield(int(i), Edge{int(w.source[i]), t}) {
					return
				}
			}
		}
	}
}

// Edges returns all edges, in order.
func (w *Wiring) Edges() []Edge {
	edges := make([]Edge, w.Len())
	for i, e := range w.All() {
		edges[i] = e
	}
	return edges
}

// Find returns the number of an edge, and whether it is present.
func (w *Wiring) Find(e Edge) (int, bool) {
	if !w.inRange(e) {
		return 0, false
	}
	i, found := slices.BinarySearch(w.into(e.Target), int32(e.Source))
	return int(w.start[e.Target]) + i, found
}

// Equal reports whether two wirings have the same neurons and edges.
func (w *Wiring) Equal(other *Wiring) bool {
	return w.sources == other.sources && slices.Equal(w.start, other.start) && slices.Equal(w.source, other.source)
}

// InDegrees returns the number of edges into each target.
func (w *Wiring) InDegrees() []int {
	degrees := make([]int, w.Targets())
	for t := range degrees {
		degrees[t] = int(w.start[t+1] - w.start[t])
	}
	return degrees
}

// OutDegrees returns the number of edges out of each source.
func (w *Wiring) OutDegrees() []int {
	degrees := make([]int, w.sources)
	for _, s := range w.source {
		degrees[s]++
	}
	return degrees
}

// Reversed returns the wiring with each edge turned round.
func (w *Wiring) Reversed() *Wiring {
	r := &Wiring{w.Targets(), make([]int32, w.sources+1), make([]int32, w.Len())}
	for _, s := range w.source {
		r.start[s+1]++
	}
	r.finish()
	next := slices.Clone(r.start)
	for _, e := range w.All() {
		r.source[next[e.Source]] = int32(e.Target)
		next[e.Source]++
	}
	return r
}

// into returns the sources of a target.
func (w *Wiring) into(target int) []int32 { return w.source[w.start[target]:w.start[target+1]] }
