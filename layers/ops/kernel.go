package ops

import (
	"unsafe"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// A Layout says how the samples that a kernel works on lie in memory.
type Layout int

// The layouts.
const (
	// Rows is row-major order, which an op's definition takes. A kernel in rows serves one sample, or one frame.
	Rows Layout = iota
	// Tiles are of [Lanes] samples each. In a tile, each element of a sample is followed by the same element of the
	// others. So a tile of sequences is one frame after another.
	Tiles
	// Planes are for images. They hold groups of 8 or 16 samples as [row][channel][column][sample].
	Planes
	// Nonzeros are features that are mostly zeros. They lie in [Run.Nonzeros], and not in a buffer.
	Nonzeros
	// Agents are [Lanes] networks with parameters of their own, each in a group of episodes. An element is one
	// [Episodes]. A pass takes one frame, and has no gradient.
	Agents
	// Tokens are tiles in which each row of a value, along its last axis, takes a lane. The rows of one sample follow
	// those of the last without a gap. Only an op that mixes rows needs a kernel for this: to a [Rowwise] one it is Tiles.
	Tokens
)

func (l Layout) String() string {
	return [...]string{"rows", "tiles", "planes", "nonzeros", "agents", "tokens"}[l]
}

// Lanes is the number of samples in a tile.
const Lanes = kernel.Width

// A Target says what a kernel is for.
type Target struct {
	Layout Layout
	// Samples is the number that there is room for: 1 for a kernel in rows, any in tokens, and otherwise a multiple
	// of [Lanes].
	// Frames is that of each sequence. It says nothing of a value that has no axis of time.
	Samples, Frames int
	// Serving says that the constants never change, and that the kernel is bound for many goroutines.
	// A sample's result must then have the same bits in each layout.
	Serving bool
	// Backward says that the pass must be [Reversible].
	Backward bool

	// products has the kernels of the layout [Agents] that take much code. A program links them only if it calls [ForAgents].
	products interface{ kernel(n *Node) *Kernel }
}

// Fast is an op that has kernels.
type Fast interface {
	// Kernel returns one for a node of the op, or nil if there is none for that target or those inputs.
	// It should allocate little, since a plan asks for more kernels than it uses.
	Kernel(n *Node, t Target) *Kernel
}

// A Kernel computes a node in one layout. Its result must not depend on the number of threads.
type Kernel struct {
	// Load, unless it is nil, takes in the present elements of the node's constants, before a pass runs.
	Load func(threads int)
	// Bind returns the pass that does the work in some memory. It is called once, unless the target is for serving.
	// Such a pass allocates nothing when it runs.
	Bind func(m Memory) Pass

	// Scratch is the number of floats that a pass works in. They keep nothing from one call to the next.
	Scratch int
	// Holds is about the number of floats that a pass allocates for itself.
	Holds   int
	Sharing Sharing

	// KeepsInputs and KeepsOutputs say that Backward reads those, so that they must last until then.
	KeepsInputs, KeepsOutputs bool
	// PassesGradient says that each computed input has the gradient of the output. Such a pass needs no Backward.
	PassesGradient bool
	// EndsInTiles says that a kernel for nonzeros gives tiles.
	EndsInTiles bool
	// KeepsState says that a pass in Agents is [Stateful]. Its second input and output are a state that it keeps in a
	// form of its own, and they have no buffers.
	KeepsState bool
}

// Sharing says whether a kernel's first output may have the memory of its first input.
type Sharing int

// The kinds of sharing.
const (
	// Apart says that it may not.
	Apart Sharing = iota
	// InPlace says that it may, if nothing else needs that input. The two must have the same size.
	InPlace
	// View says that it always does, since the elements and their gradients are the same.
	// Such a kernel needs no Bind.
	View
)

// Memory is what a pass works on. There is a buffer for each of the node's inputs and outputs, which is nil for a constant.
type Memory struct {
	In, Out []Buffer
	Scratch []float32
	// Run describes the present batch, and changes between calls.
	Run *Run
}

// A Pass is a kernel that is bound to memory.
//
// The lanes beyond a run's samples, and the frames beyond a sequence's extent, are padding. No result may depend on it.
// It may hold anything, even NaN, unless the target has Backward: then it is finite in the inputs, often zero, and must
// be finite in the outputs. In planes, a group without samples is not even padding: a pass may read and write
// anything there.
type Pass interface {
	// Forward sets the outputs, whatever they and the scratch held before. It changes no input, unless it works in place.
	// The next state of a sequence that ends before the last frame needs to suit only further frames of padding.
	Forward()
}

// PassFunc is a pass that has only Forward.
type PassFunc func()

// Forward implements [Pass].
func (f PassFunc) Forward() { f() }

// Reversible is a pass that takes gradients back, after Forward.
type Reversible interface {
	Pass
	// Backward sets the gradient of each input, whatever it held before. One that is not wanted is nil, and at least one
	// is wanted. The gradient of a computed value is in the kernel's layout, has zeros in its padding, and has no margins.
	// Backward changes no value and no gradient of an output, and reads only the values that its kernel keeps.
	Backward(dIn, dOut [][]float32)
}

// Passes is a reversible pass of two functions.
type Passes struct {
	PassFunc
	Reverse func(dIn, dOut [][]float32)
}

// Backward implements [Reversible].
func (p Passes) Backward(dIn, dOut [][]float32) { p.Reverse(dIn, dOut) }

// Margin is the number of floats before and after a buffer's values. They hold anything, even NaN. A kernel in rows
// may read them, and write to those after an output or the scratch.
const Margin = kernel.Margin

// A Buffer is the memory of a value, between two margins.
type Buffer []float32

// NewBuffer returns one for so many floats, which are 0.
func NewBuffer(floats int) Buffer { return NewTiledBuffer(floats, 1) }

// NewTiledBuffer is NewBuffer for floats that are read one of some tiles at a time.
func NewTiledBuffer(floats, tiles int) Buffer {
	each := (kernel.Tiles(floats+2*Margin) + tiles - 1) / tiles
	return kernel.Floats(kernel.NewTiles(tiles, each))[:floats+2*Margin]
}

// Values returns the floats between the margins. The margin after them is within their capacity.
func (b Buffer) Values() []float32 { return b[Margin : len(b)-Margin] }

// Floats returns the number that a buffer needs for so many samples of so many frames. An integer takes two.
func (t Type) Floats(samples, frames int) int {
	if t.Elem == Int64 {
		return 2 * size(t.Shape(samples, frames))
	}
	return size(t.Shape(samples, frames))
}

// Tensor returns the first samples of a buffer in rows.
func (b Buffer) Tensor(t Type, samples, frames int) Tensor {
	shape, floats := t.Shape(samples, frames), b.Values()[:t.Floats(samples, frames)]
	if t.Elem == Int64 {
		return Tensor{Shape: shape, Ints: unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(floats))), size(shape))}
	}
	return Tensor{Shape: shape, Floats: floats}
}

// A vector is one element of each sample of a tile.
type vector = kernel.Lanes

// vectors returns the values as whole vectors, of which the last may reach into the margin.
func (b Buffer) vectors() []vector {
	return kernel.AsLanes(b[Margin:][:kernel.Tiles(len(b.Values()))*Lanes])
}

// vectorsOf returns a gradient as vectors, or nil if it is not wanted.
func vectorsOf(gradient []float32) []vector {
	if gradient == nil {
		return nil
	}
	return kernel.AsLanes(gradient)
}

// lanes returns the number of samples whose elements lie side by side.
func (t Target) lanes() int {
	switch t.Layout {
	case Rows:
		return 1
	case Agents:
		return AgentSamples
	}
	return Lanes
}

// floats returns the size of a value's buffer.
func (t Target) floats(v *Value) int {
	if t.Layout == Tokens {
		return kernel.Tiles(t.Samples*v.Rows()) * Lanes * v.RowWidth()
	}
	return v.Floats(t.Samples, t.Frames)
}

// isAnyOf reports whether the target has one of some layouts.
func (t Target) isAnyOf(layouts ...Layout) bool {
	for _, l := range layouts {
		if t.Layout == l {
			return true
		}
	}
	return false
}
