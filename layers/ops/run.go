package ops

import (
	"cmp"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Run describes the batch that some passes work on.
type Run struct {
	Threads int
	// Samples counts those of the batch. Any further lanes are padding.
	Samples  int
	Training bool
	Mode

	// Seeded says that what is random depends only on the Seed, the Step and the place in the batch. That place counts
	// from FirstTile, since the samples may be a part of a larger batch.
	Seeded    bool
	Seed      uint64
	Step      int
	FirstTile int

	// Extents has that of each sequence, or is empty if all fill their frames. The values hold the frames from
	// FirstFrame on.
	Extents    []Extent
	FirstFrame int

	// Nonzeros has the features, if that is their layout.
	Nonzeros *kernel.Nonzeros

	// Err is the first error of a pass. Whoever runs it reads and clears that.
	Err error
}

// A Mode says how a run differs from a training step.
type Mode struct {
	// Examining marks a run for a plug-in. It leaves no trace in statistics or in dropout.
	Examining bool
	// A run can note on which side of its kink each neuron is, and later ones hold them there.
	// A Hessian-vector product needs that.
	NoteKinks, HoldKinks bool
	// Averaged, unless it is 0, numbers the batches whose plain mean the running statistics are to be. They have no dropout.
	Averaged int
}

// An Extent is the number of a sequence's frames, and how many of them come before the first that is scored.
type Extent struct{ Frames, Unscored int }

// Fail notes an error.
func (r *Run) Fail(err error) { r.Err = cmp.Or(r.Err, err) }

// Tiles returns the number of tiles that have samples.
func (r *Run) Tiles() int { return kernel.Tiles(r.Samples) }

// SamplesIn returns the number of a tile's first sample, and how many it has.
func (r *Run) SamplesIn(tile int) (first, n int) {
	first = tile * Lanes
	return first, max(0, min(Lanes, r.Samples-first))
}

// IsScored reports whether a sequence has targets at one of the frames that the values hold.
func (r *Run) IsScored(sample, frame int) bool {
	e := r.Extents[sample]
	return e.Unscored <= r.FirstFrame+frame && r.FirstFrame+frame < e.Frames
}

// Length returns how many of the so many frames that the values hold belong to a sequence.
func (r *Run) Length(sample, frames int) int {
	if len(r.Extents) == 0 {
		return frames
	}
	return max(0, min(r.Extents[sample].Frames-r.FirstFrame, frames))
}

// eachTile shares out the cuts of each tile of a batch of some width.
func (r *Run) eachTile(batch []vector, width int, do func(tile int, c parallel.Cut)) {
	parallel.ForCuts(r.Threads, len(batch)/width, width*Lanes, do)
}

// eachGroup shares out the cuts of each group of a batch in planes, whose images have at most some size.
func (r *Run) eachGroup(size int, do func(group int, c parallel.Cut)) {
	parallel.ForCuts(r.Threads, kernel.Groups(r.Samples), size*kernel.Depth(), do)
}

// stretch is the number of vectors that are worth a task, and stay in the cache during it.
const stretch = 256

// eachStretch shares out a batch in any layout. A task passes its arguments to [stretchOf].
func (r *Run) eachStretch(batch []vector, do func(i int, c parallel.Cut)) {
	parallel.ForCuts(r.Threads, (len(batch)+stretch-1)/stretch, min(len(batch), stretch)*Lanes, do)
}

func stretchOf(batch []vector, i int, c parallel.Cut) []vector {
	return parallel.Slice(batch[i*stretch:min((i+1)*stretch, len(batch))], c)
}

// Add returns the function that sets sum to a + b on the run's threads. The three are whole vectors, and may be the same.
func (r *Run) Add(sum, a, b []float32) func() {
	y, x, other := kernel.AsLanes(sum), kernel.AsLanes(a), kernel.AsLanes(b)
	task := func(i int, c parallel.Cut) {
		part := func(batch []vector) []float32 { return kernel.Floats(stretchOf(batch, i, c)) }
		kernel.Add(part(y), part(x), part(other))
	}
	return func() { r.eachStretch(y, task) }
}

// Copy is the built-in function on the run's threads.
func (r *Run) Copy(dst, src []float32) {
	if r.Threads <= 1 { // which allocates nothing
		copy(dst, src)
		return
	}
	parallel.ForCuts(r.Threads, 1, len(src), func(_ int, c parallel.Cut) {
		copy(parallel.Slice(dst[:len(src)], c), parallel.Slice(src, c))
	})
}
