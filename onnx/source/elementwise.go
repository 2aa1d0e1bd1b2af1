package source

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// elementwise applies an op that broadcasts its inputs. It works in the order and the shape in which the first computed
// one lies in memory, so that an image stays one. The rows of a product go before it, so that tokens stay rows.
func (t *tracer) elementwise(op ops.Op, of Type, in ...*value) *value {
	shape := common(lists.Map(in, func(v *value) []int { return v.Shape })...)
	spread := lists.Map(in, func(v *value) *value { return v.broadcast(shape) })
	if size(shape) == 0 {
		return empty(of, shape)
	}
	lead := max(0, slices.IndexFunc(in, (*value).isComputed))
	isFull := func(v *value) bool { return v.isComputed() && v.size() == spread[0].size() }
	if i := slices.IndexFunc(in, isFull); i >= 0 {
		lead = i
	}
	if i := slices.IndexFunc(in, func(v *value) bool { return isFull(v) && v.isOfProduct() }); i >= 0 &&
		!slices.Equal(spread[i].storedOrder(), spread[lead].storedOrder()) {
		lead = i
	}
	order := spread[lead].storedOrder()
	spread = lists.Map(spread, func(v *value) *value { return v.permute(order...) })
	sample := sampleShape(spread[lead], spread)

	operands := make([]*ops.Value, len(in))
	for i, v := range spread {
		if slices.Contains(v.Strides, 0) {
			v = t.reshape(v, sample...).unrepeated()
		} else {
			v = t.reshape(&value{Strided: ops.Whole(v.Shape...), storage: t.ordered(v), Type: v.Type}, sample...)
		}
		if v.isComputed() || i == lead {
			operands[i] = t.operand(v, v.Shape...)
		} else {
			operands[i] = t.constant(v, v.Shape...)
		}
	}
	y := t.add(op, operands...)
	result := t.reshape(t.result(y, of, y.Fixed()).broadcast(sample), spread[0].Shape...).permute(inverse(order)...)
	return t.recognizeActivation(op, in, result)
}

// isOfProduct reports whether a computed value is the result of a [ops.Linear].
func (v *value) isOfProduct() bool {
	if v.computed.From == nil {
		return false
	}
	_, ok := v.computed.From.Op.(ops.Linear)
	return ok
}

// sampleShape returns that in which to combine some values of one shape: the lead's own, if all have a view in it.
func sampleShape(lead *value, all []*value) []int {
	lacksView := func(v *value) bool {
		_, ok := v.Reshaped(lead.storedShape()...)
		return !ok && slices.Contains(v.Strides, 0)
	}
	if lead.isComputed() && lead.isWhole() && !slices.ContainsFunc(all, lacksView) {
		return lead.storedShape()
	}
	return trimmed(lead.Shape, 1)
}

func (t *tracer) binary(operator ops.Operator, a, b *value) *value {
	if a.Type.IsFloat() != b.Type.IsFloat() {
		refuse("its inputs are %s and %s, want one type", a.Type, b.Type)
	}
	if operator == ops.Add || operator == ops.Subtract {
		t.checkOffset(a, b)
		t.checkOffset(b, a)
	}
	return t.elementwise(ops.Binary{Operator: operator}, a.Type, a, b)
}

// maxOffset is the greatest that float32 can add to a value, and still keep three decimals.
const maxOffset = 1 << 14

// checkOffset refuses a constant that a computed value has float64 for, as a Unix time does.
func (t *tracer) checkOffset(x, offset *value) {
	if x.Type != Float64 || !x.isComputed() || offset.isComputed() {
		return
	}
	if largest := kernel.Largest(t.elements(offset).Floats); largest > maxOffset {
		refuse("it shifts float64 by %v, want at most %d, since Coppice computes in float32", largest, maxOffset)
	}
}

// with is binary for a number as the second input.
func (t *tracer) with(operator ops.Operator, a *value, b float64) *value {
	return t.binary(operator, a, a.number(b))
}

func (t *tracer) compare(operator ops.Operator, a, b *value) *value {
	return t.elementwise(ops.Binary{Operator: operator}, Bool, a, b)
}

func (t *tracer) not(v *value) *value { return t.compare(ops.Equal, v, v.number(0)) }

func (t *tracer) where(condition, then, otherwise *value) *value {
	return t.elementwise(ops.Where{}, then.Type, condition, then, otherwise)
}

func (t *tracer) function(name string, x *value) *value {
	return t.elementwise(ops.Function{Name: name}, x.Type, x)
}

func (t *tracer) activate(name string, x *value) *value {
	return t.elementwise(ops.Unary{Activation: ops.Activation(name)}, x.Type, x)
}

// cast converts as ONNX does: floats are cut toward zero, and integers wrap around.
func (t *tracer) cast(x *value, to Type) *value {
	switch {
	case to.Bytes() == 0 || to == "bfloat16":
		refuse("it casts to %s, want integers, truth values, or floats as IEEE 754 has them", to)
	case to == x.Type:
		return x
	case to == Bool:
		return t.not(t.not(x))
	case x.Type.IsFloat() && !to.IsFloat():
		x = t.elementwise(ops.Cast{To: ops.Int64}, Int64, t.function("trunc", x))
	case !x.Type.IsFloat() && to.IsFloat():
		x = t.elementwise(ops.Cast{To: ops.Float32, Exact: to == Float64 && x.isComputed()}, to, x)
	}
	if to == Float16 {
		x = t.function("float16", x)
	}
	return t.wrapped(x.typed(to))
}

// wrapped brings integers of fewer than 64 bits into the range of their type.
func (t *tracer) wrapped(x *value) *value {
	if x.Type.IsFloat() || x.Type.Bytes() == 8 || x.Type == Bool {
		return x
	}
	least, greatest := x.Type.limits()
	above := t.modulo(t.with(ops.Subtract, x, float64(least)), x.number(float64(greatest-least+1)))
	return t.with(ops.Add, above, float64(least))
}

// modulo returns the remainder that has the sign of the divisor.
func (t *tracer) modulo(a, b *value) *value {
	return t.binary(ops.Remainder, t.binary(ops.Add, t.binary(ops.Remainder, a, b), b), b)
}

// arithmetic returns the row that combines all inputs by an operator.
func arithmetic(operator ops.Operator) func(n *node) *value {
	return func(n *node) *value {
		y := n.in[0]
		for _, x := range n.in[1:] {
			y = n.combine(operator, y, x)
		}
		return n.wrapped(y)
	}
}

func comparison(operator ops.Operator, first, second int) func(n *node) *value {
	return func(n *node) *value { return n.compare(operator, n.in[first], n.in[second]) }
}

func function(name string) func(n *node) *value {
	return func(n *node) *value { return n.function(name, n.in[0]) }
}

func buildMean(n *node) *value {
	return n.with(ops.Divide, arithmetic(ops.Add)(n), float64(len(n.in)))
}

func buildMod(n *node) *value {
	if n.flag("fmod", false) {
		return n.binary(ops.Remainder, n.in[0], n.in[1])
	}
	return n.modulo(n.in[0], n.in[1])
}

func buildPow(n *node) *value {
	x, exponent := n.in[0], n.in[1]
	switch {
	case n.scalar(exponent) == 2 && exponent.rank() <= x.rank():
		return n.binary(ops.Multiply, x, x)
	case x.Type.IsFloat():
		return n.binary(ops.Power, x, n.cast(exponent, Float32))
	case exponent.Type.IsFloat():
		return n.cast(n.binary(ops.Power, n.cast(x, Float32), exponent), x.Type)
	}
	return n.binary(ops.Power, x, exponent)
}

func buildNeg(n *node) *value { return n.with(ops.Multiply, n.in[0], -1) }

func buildAbs(n *node) *value { return n.abs(n.in[0]) }

func (t *tracer) abs(x *value) *value {
	if x.Type.IsFloat() {
		return t.function("abs", x)
	}
	return t.binary(ops.Maximum, x, t.with(ops.Multiply, x, -1))
}

func buildSign(n *node) *value {
	if x := n.in[0]; !x.Type.IsFloat() {
		return n.with(ops.Minimum, n.with(ops.Maximum, x, -1), 1)
	}
	return n.function("sign", n.in[0])
}

func buildReciprocal(n *node) *value { return n.binary(ops.Divide, n.in[0].number(1), n.in[0]) }

func buildNot(n *node) *value { return n.not(n.in[0]) }

func buildXor(n *node) *value { return n.not(n.compare(ops.Equal, n.in[0], n.in[1])) }

func buildIsNaN(n *node) *value { return n.not(n.compare(ops.Equal, n.in[0], n.in[0])) }

func buildIsInf(n *node) *value {
	x := n.in[0]
	y := n.compare(ops.Less, x, x) // which is false
	for i, attribute := range []string{"detect_negative", "detect_positive"} {
		if n.flag(attribute, true) {
			y = n.binary(ops.Maximum, y, n.compare(ops.Equal, x, x.number(math.Inf(i-1))))
		}
	}
	return y
}

func buildWhere(n *node) *value { return n.where(n.in[0], n.in[1], n.in[2]) }

func buildCast(n *node) *value { return n.cast(n.in[0], TypeNumbered(n.integer("to", 0))) }

func buildCastLike(n *node) *value { return n.cast(n.in[0], n.in[1].Type) }
