package samples

import (
	"math"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A TextHistory has a checksum of each window that a model has trained on, of the sets from [FromText].
// It finds those windows again in any text, wherever they stand.
type TextHistory []byte

// With returns the history after training on a set. Any other set than a text leaves it as it is.
func (h TextHistory) With(set *Set) TextHistory {
	if !set.IsText() {
		return h
	}
	known := decodeHistory(h)
	for _, window := range set.rows {
		eachWindow(row(set.values, set.features, window), set.features, func(_ int, id uint64) { known[id] = trained })
	}
	return known.encode()
}

// Unseen returns the windows of a text that have no token in one that the model has trained on. The set may be nil.
func (h TextHistory) Unseen(set *Set) Test {
	test := Test{Rows: Rows{Set: set}}
	if set == nil || !set.IsText() || h == nil {
		return test
	}
	known, width := decodeHistory(h), set.features
	isSeen := make([]bool, len(set.values)/width)
	eachWindow(set.values, width, func(first int, id uint64) {
		if known[id] == trained {
			isSeen[first/width], isSeen[(first+width-1)/width] = true, true
			// The text may end within the next such window, which cannot be found then.
			isSeen[len(isSeen)-1] = isSeen[len(isSeen)-1] || first+3*width > len(set.values)
		}
	})
	fresh := lists.Filter(lists.Indices(set.Len()), func(i int) bool { return !isSeen[set.rows[i]] })
	if test.Tainted = fresh == nil; !test.Tainted && len(fresh) < set.Len() {
		test.Set, test.HeldOut = set.pick(fresh), true
	}
	return test
}

// eachWindow visits the checksum of each run of so many ids, which it rolls on from one to the next.
func eachWindow(ids []float32, width int, visit func(first int, id uint64)) {
	const base = 0x9e3779b97f4a7c15 // an odd number that mixes bits
	term := func(i int) uint64 {
		x := (uint64(math.Float32bits(ids[i])) + 1) * base
		return x ^ x>>29
	}
	var sum uint64
	leaving := uint64(1) // the factor that an id has when it leaves the window
	for i := range ids {
		if sum = sum*base + term(i); i < width {
			leaving *= base
		} else {
			sum -= leaving * term(i-width)
		}
		if i >= width-1 {
			visit(i+1-width, sum*base>>(64-rowIDBits))
		}
	}
}
