package ops

import "fmt"

// ConvSum is a [Conv] without groups that adds a fourth input before its activation, as the last of a residual block does.
// Only the rewrites for serving make one, so it has no gradient and is in no file.
type ConvSum struct{ Conv Conv }

// Residual is the place of that input.
const Residual = Bias + 1

// Infer implements [Op].
func (op ConvSum) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, Residual+1); err != nil {
		return nil, err
	}
	out, err := op.Conv.Infer(in[:Residual])
	if err == nil && (op.Conv.Groups > 1 || !in[Residual].Equal(out[0])) {
		return nil, fmt.Errorf("it adds %v in %d groups, want %v and no groups", in[Residual], op.Conv.Groups, out[0])
	}
	return out, err
}

// Eval implements [Op].
func (op ConvSum) Eval(out, in []Tensor) {
	bare := op.Conv
	bare.Activation = ""
	bare.Eval(out, in[:Residual])
	for i, x := range in[Residual].Floats {
		out[0].Floats[i] += x
	}
	op.Conv.Activation.eval(out[0].Floats)
}

// ForRows implements [Rowwise].
func (op ConvSum) ForRows(n *Node, leading int) Op {
	return orNil(op.Conv.ForRows(n, leading) != nil, op)
}

// Kernel implements [Fast].
func (op ConvSum) Kernel(n *Node, t Target) *Kernel {
	if t.Layout != Rows {
		return nil
	}
	return op.Conv.Kernel(n, t)
}
