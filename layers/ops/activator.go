package ops

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// An activator applies an activation to a pass's output, in any layout, and takes gradients back through it.
type activator struct {
	act kernel.Activation
	run *Run
	y   []vector
	// keepsSlopes says that the gradient needs more than the output, so that slopes always has those of the last batch.
	// Otherwise it has them only in a Hessian-vector product.
	keepsSlopes bool
	slopes      []vector
	task        func(i int, c parallel.Cut)

	// center has the sums at that of a Hessian-vector product.
	center []vector
}

func newActivator(a Activation, t Target, m Memory) *activator {
	v := &activator{act: a.find(), run: m.Run, y: m.Out[0].vectors()}
	v.keepsSlopes = t.Backward && v.act.NeedsInput()
	v.task = func(i int, c parallel.Cut) { v.act.Apply(stretchOf(v.y, i, c)) }
	if v.keepsSlopes {
		v.slopes = make([]vector, len(v.y))
		v.task = func(i int, c parallel.Cut) { v.act.Tangent(stretchOf(v.y, i, c), stretchOf(v.slopes, i, c)) }
	}
	return v
}

// holds returns the number of floats that an activator allocates for a node.
func (a Activation) holds(n *Node, t Target) int {
	if t.Backward && a.find().NeedsInput() {
		return t.floats(n.Out[0])
	}
	return 0
}

// fused returns the activation if a kernel may apply it as it goes. If the sums must be seen first, it returns the identity.
func (a *activator) fused() kernel.Activation {
	if a.keepsSlopes || a.watchesKinks() {
		return kernel.Identity
	}
	return a.act
}

// clamp returns the bounds by which a kernel for planes applies the activation, and what it has then applied.
func (a *activator) clamp() (kernel.Clamp, kernel.Activation) { return a.fused().Clamp() }

func (a *activator) watchesKinks() bool {
	return (a.run.NoteKinks || a.run.HoldKinks) && a.act.Kinks() != nil
}

func (a *activator) holdsKinks() bool { return a.run.HoldKinks && a.act.Kinks() != nil }

// finish applies the activation to the output, unless that is what a kernel has applied.
func (a *activator) finish(applied kernel.Activation) {
	switch {
	case applied == a.act:
		return
	case a.holdsKinks():
		a.hold()
		return
	case a.run.NoteKinks:
		a.center = slices.Clone(a.y)
	}
	a.run.eachStretch(a.y, a.task)
}

// hold applies the activation as if no sum had crossed a kink on its way from the center. For one that has,
// it continues the center's side: the slope changes by as much as it does on the same way backward.
func (a *activator) hold() {
	y, center, kinks := kernel.Floats(a.y), kernel.Floats(a.center), a.act.Kinks()
	mirrored := make([]float32, len(y))
	for i, z := range y {
		mirrored[i] = 2*center[i] - z
	}
	outputs, slopes := a.tangents(a.y)
	centerOutputs, centerSlopes := a.tangents(a.center)
	_, mirroredSlopes := a.tangents(kernel.AsLanes(mirrored))
	for i, z := range y {
		if crosses(kinks, center[i], z) {
			slopes[i] = centerSlopes[i]
			if !crosses(kinks, center[i], mirrored[i]) {
				slopes[i] += centerSlopes[i] - mirroredSlopes[i]
			}
			outputs[i] = centerOutputs[i] + (z-center[i])*(centerSlopes[i]+slopes[i])/2
		}
	}
	copy(y, outputs)
	a.slopes = kernel.AsLanes(slopes)
}

// crosses reports whether a kink lies between two sums, or at one of them.
func crosses(kinks []float32, from, to float32) bool {
	return slices.ContainsFunc(kinks, func(kink float32) bool { return min(from, to) <= kink && kink <= max(from, to) })
}

// tangents returns the activation's output and slope at each sum.
func (a *activator) tangents(sums []vector) (outputs, slopes []float32) {
	y, slopes := slices.Clone(sums), slices.Repeat([]float32{1}, len(sums)*Lanes)
	a.act.Apply(y)
	a.act.Gradient(kernel.AsLanes(slopes), kernel.AsLanes(slopes), y, sums)
	return kernel.Floats(y), slopes
}

// backwardPart sets a part of dz to the gradient of the sums.
func (a *activator) backwardPart(dz, dy []vector, from, to int) {
	a.backwardInto(dz[from:to], dy, from)
}

// backwardInto sets dz to the gradient of the sums from some vector on.
func (a *activator) backwardInto(dz, dy []vector, from int) {
	to := from + len(dz)
	if a.keepsSlopes || a.holdsKinks() {
		kernel.Multiply(dz, dy[from:to], a.slopes[from:to])
	} else {
		a.act.Backward(dz, dy[from:to], a.y[from:to])
	}
}

// readBackward returns what the gradient reads besides that of the output, or nil.
func (a *activator) readBackward() []vector {
	switch {
	case a.keepsSlopes:
		return a.slopes
	case a.act == kernel.Identity:
		return nil
	}
	return a.y
}

// backward sets all of dz.
func (a *activator) backward(dz, dy []vector) {
	parallel.For(a.run.Threads, (len(dz)+stretch-1)/stretch, func(i int) {
		a.backwardPart(dz, dy, i*stretch, min((i+1)*stretch, len(dz)))
	})
}

// unfinish takes a gradient back through finish. It may use a spare batch for the result, which it makes if that is nil.
func (a *activator) unfinish(applied kernel.Activation, dy []vector, spare *[]vector) []vector {
	if applied == a.act {
		return dy
	}
	if *spare == nil {
		*spare = make([]vector, len(dy))
	}
	a.backward(*spare, dy)
	return *spare
}
