package samples

import "slices"

// A window that starts at another row, or a series that has grown, has another checksum than the one that a
// model met. So the history of a table in time also has its stretches: a few steps in a row, wherever they begin.

// maxStretch is the number of steps in the longest stretch.
const maxStretch = 32

// stretchIDs returns, for each sequence, a checksum of each stretch of a length that ends at one of its own steps.
func (s *Schema) stretchIDs(set *Set, length int) [][]uint64 {
	ids, constant := make([][]uint64, set.Len()), s.constants()
	var encoded []byte
	for i := 0; i < len(ids) && length > 0 && set.IsSequences(); i++ {
		encoded = s.appendRow(encoded[:0], set, i, constant)
		e := set.Extent(i)
		first, width := length, len(encoded)/e.Steps
		if set.EveryStep() { // the run-in belongs to the window before
			first = max(length, e.Unscored+1)
		}
		for end := first; end <= e.Steps; end++ {
			ids[i] = append(ids[i], checksum(encoded[(end-length)*width:end*width]))
		}
	}
	return ids
}

func occurrences(ids [][]uint64) map[uint64]int {
	counts := map[uint64]int{}
	for _, id := range slices.Concat(ids...) {
		counts[id]++
	}
	return counts
}

// chooseStretch returns a length at which a new stretch hardly ever equals a known one by chance, or 0 for data that is no table in time.
// For a margin, it is twice the length that tells the file's own stretches apart.
func (s *Schema) chooseStretch(set *Set) int {
	if s.Time == nil || s.Time.ID == "" && s.Time.Window == 0 {
		return 0
	}
	length := 2
	for length < maxStretch && !areDistinct(s.stretchIDs(set, length/2)) {
		length *= 2
	}
	if s.Time.Window > 0 {
		return min(length, s.Time.Window+1) // a step and its run-in
	}
	return length
}

// areDistinct reports whether most stretches occur once, and under 1% twice. By Good and Turing, the
// latter share is the chance that a new stretch equals one of the former.
func areDistinct(ids [][]uint64) bool {
	var all, once, twice int
	for _, count := range occurrences(ids) {
		switch all += count; count {
		case 1:
			once++
		case 2:
			twice += 2
		}
	}
	return 2*once > all && 100*twice < all
}

// noteStretches adds to a history those that occur only once, with the roles of their sequences.
// Any others, such as that of a sensor at rest, would recur in new rows too.
func (s *Schema) noteStretches(h history, set *Set, roles []role) {
	ids := s.stretchIDs(set, s.Stretch)
	counts := occurrences(ids)
	for i := range ids {
		for _, id := range ids[i] {
			if counts[id] == 1 {
				h[id] = max(h[id], roles[i])
			}
		}
	}
}
