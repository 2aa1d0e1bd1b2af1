package modelfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// The further tensors of a quantized matrix, whose weights are integers.
const (
	stepSuffix     = ".step"
	factorSuffix   = ".input-factor"
	shiftSuffix    = ".input-shift"
	channelsSuffix = ".input-channels"
)

// PutMatrix stores the edges and the weights of a sparse matrix, in floats or as its quantizer rounds them.
func PutMatrix(f *safetensors.File, name string, t ops.Tensor) {
	q := t.Quantizer
	if q == nil {
		PutEdges(f, name, t.Wiring, t.Floats)
		return
	}
	weights, steps := t.Integers()
	PutEdges(f, name, t.Wiring, weights)
	safetensors.Put(f, name+stepSuffix, steps)
	safetensors.Put(f, name+factorSuffix, q.Factors)
	safetensors.Put(f, name+shiftSuffix, q.Shifts)
	safetensors.Put(f, name+channelsSuffix, []int32{int32(q.Taps), int32(q.Groups)})
}

// checkWeights returns an error unless a matrix has so many.
func checkWeights(f *safetensors.File, name string, edges int) (err error) {
	if f.Has(name + stepSuffix) {
		_, err = safetensors.Get[int8](f, name+weightSuffix, edges)
	} else {
		_, err = safetensors.Get[float32](f, name+weightSuffix, edges)
	}
	return err
}

// GetWeights returns a sparse matrix with the weights and any quantizer that PutMatrix stored.
func GetWeights(f *safetensors.File, name string, t ops.Tensor) (_ ops.Tensor, err error) {
	if t.Quantizer = nil; !f.Has(name + stepSuffix) {
		t.Floats, err = GetValues(f, name+weightSuffix, t.Wiring.Len())
		return t, err
	}
	var errs [5]error
	var weights []int8
	var steps []float32
	var channels []int32
	q := new(ops.Quantizer)
	weights, errs[0] = safetensors.Get[int8](f, name+weightSuffix, t.Wiring.Len())
	steps, errs[1] = GetValues(f, name+stepSuffix, t.Shape[0])
	q.Factors, errs[2] = GetValues(f, name+factorSuffix, safetensors.AnyLength)
	q.Shifts, errs[3] = GetValues(f, name+shiftSuffix, len(q.Factors))
	channels, errs[4] = safetensors.Get[int32](f, name+channelsSuffix, 2)
	if err := cmp.Or(errs[:]...); err != nil {
		return t, err
	}
	if q.Taps, q.Groups = int(channels[0]), int(channels[1]); !q.Fits(t.Shape[0], t.Shape[1]) || slices.Contains(q.Factors, 0) {
		return t, fmt.Errorf("%s has %d factors, want one that is not 0 for each channel of its input", name+factorSuffix, len(q.Factors))
	}
	t.Quantizer = q
	t = t.WithIntegers(weights, steps)
	return t, CheckFinite(name+weightSuffix, t.Floats)
}
