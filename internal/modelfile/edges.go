package modelfile

import (
	"fmt"
	"math/bits"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// PutEdges stores weighted edges in the smallest of three forms: a full matrix,
// a bit for each possible edge, or compressed rows.
func PutEdges[T float32 | int8](f *safetensors.File, name string, w *graph.Wiring, weights []T) {
	if w.Len() == w.Possible() {
		safetensors.Put(f, name+".weight", weights, w.Targets(), w.Sources())
		return
	}
	safetensors.Put(f, name+".weight", weights)
	width := maskWidth(w.Shape())
	if start, source := w.Rows(); 4*(len(start)+len(source)) <= w.Targets()*width {
		safetensors.Put(f, name+".indptr", start)
		safetensors.Put(f, name+".indices", source)
		return
	}
	mask := make([]byte, w.Targets()*width)
	for _, e := range w.All() {
		mask[e.Target*width+e.Source/8] |= 0x80 >> (e.Source % 8)
	}
	safetensors.Put(f, name+".mask", mask, w.Targets(), width)
}

// maskWidth returns the bytes in a target's row of the mask.
func maskWidth(shape graph.Shape) int { return (shape.Sources + 7) / 8 }

// GetWiring reads the edges that PutEdges stored.
func GetWiring(f *safetensors.File, name string, shape graph.Shape) (*graph.Wiring, error) {
	switch {
	case min(shape.Sources, shape.Targets) < 1 || max(shape.Sources, shape.Targets) > limit.Width:
		return nil, fmt.Errorf("the size is %d → %d, want 1 to %d neurons on each side", shape.Sources, shape.Targets, limit.Width)
	case f.Has(name + ".mask"):
		return getMask(f, name, shape)
	case f.Has(name + ".indptr"):
		start, err := safetensors.Get[int32](f, name+".indptr", shape.Targets+1)
		if err != nil {
			return nil, err
		}
		source, err := safetensors.Get[int32](f, name+".indices", safetensors.AnyLength)
		if err != nil {
			return nil, err
		}
		return graph.FromRows(shape.Sources, start, source)
	}
	// The weights must be there before the header's size is believed.
	if err := checkWeights(f, name, shape.Sources*shape.Targets); err != nil {
		return nil, err
	}
	return graph.Full(shape.Sources, shape.Targets)
}

func getMask(f *safetensors.File, name string, shape graph.Shape) (*graph.Wiring, error) {
	width := maskWidth(shape)
	mask, err := safetensors.Get[byte](f, name+".mask", shape.Targets*width)
	if err != nil {
		return nil, err
	}
	edges := 0
	for _, b := range mask {
		edges += bits.OnesCount8(b)
	}
	if err := checkWeights(f, name, edges); err != nil {
		return nil, err
	}
	start, source := make([]int32, 1, shape.Targets+1), make([]int32, 0, edges)
	for t := range shape.Targets {
		for i, b := range mask[t*width:][:width] {
			for b = bits.Reverse8(b); b != 0; b &= b - 1 {
				source = append(source, int32(8*i+bits.TrailingZeros8(b)))
			}
		}
		start = append(start, int32(len(source)))
	}
	return graph.FromRows(shape.Sources, start, source)
}
