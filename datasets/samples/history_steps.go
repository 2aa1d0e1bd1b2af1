package samples

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A window that starts at another row, or a series that has grown, has another checksum than the one that a model
// met. So the history of a table in time also has its steps, in two ways: by their series' id and their time, if there
// is a column for that, and as the ends of stretches that are long enough not to recur by chance.

// isTableInTime reports whether the rows of a table are the steps, so that a later file may
// have them in other sequences.
func (s *Schema) isTableInTime() bool { return s.Time != nil && (s.Time.ID != "" || s.Time.Window > 0) }

// A track is one whole series: its steps from first up to end, each as width bytes.
type track struct {
	first, end, width int
	encoded           []byte
}

// tracks returns all series that a set's sequences are cut from.
func (s *Schema) tracks(set *Set) (all []track) {
	for _, sp := range set.time.spans {
		if sp.series == len(all) {
			all = append(all, track{first: sp.first})
		}
		all[sp.series].end = sp.end
	}
	constant := s.constants()
	for i := range all {
		t := &all[i]
		for step := t.first; step < t.end; step++ {
			t.encoded = s.appendRow(t.encoded, set.time.steps, step, constant)
		}
		t.width = len(t.encoded) / (t.end - t.first)
	}
	return all
}

// last returns the bytes of some steps, up to and with the given one.
func (t track) last(steps, step int) []byte {
	return t.encoded[(step+1-t.first-steps)*t.width : (step+1-t.first)*t.width]
}

// momentOf returns the checksum of a series' id and a time.
func momentOf(id string, time []float64) uint64 {
	const digits = 12 // which a workbook and a text agree on
	encoded := []byte(id)
	for _, part := range time {
		encoded = strconv.AppendFloat(append(encoded, 0), part, 'g', digits, 64)
	}
	return checksum(encoded)
}

// dated returns the checksum of a step with its moment.
func (t track) dated(step int, moment uint64) uint64 {
	return checksum(binary.LittleEndian.AppendUint64(slices.Clone(t.last(1, step)), moment))
}

// stretches counts how often each stretch of a length occurs. The copies of a series count once.
func stretches(tracks []track, length int) map[uint64]int {
	counts, met := map[uint64]int{}, map[uint64]bool{}
	for _, t := range tracks {
		whole := checksum(t.encoded)
		for step := t.first + length - 1; step < t.end && !met[whole]; step++ {
			counts[checksum(t.last(length, step))]++
		}
		met[whole] = true
	}
	return counts
}

// chooseStretch returns a length at which a new stretch hardly ever equals a known one by chance, or 0 if there is
// none. For a margin, it is twice the length that tells the file's own stretches apart.
func (s *Schema) chooseStretch(set *Set) int {
	const longest = 64
	tracks := s.tracks(set)
	for length := 1; length <= longest; length += (length + 1) / 2 {
		if areDistinct(stretches(tracks, length)) {
			return 2 * length
		}
	}
	return 0
}

// areDistinct reports whether most stretches occur once, and under 1% twice. By Good and Turing, the
// latter share is the chance that a new stretch equals one of the former.
func areDistinct(counts map[uint64]int) bool {
	var all, once, twice int
	for _, count := range counts {
		switch all += count; count {
		case 1:
			once++
		case 2:
			twice += 2
		}
	}
	return 2*once > all && 100*twice < all
}

// mayRecur reports whether a sample of a table in time that equals another does so by chance: it is short, both
// are windows of one series, or they are those of a forecast, which is split by its times.
func (s *Schema) mayRecur(set *Set, i int) bool {
	if !s.isTableInTime() || !set.IsSequences() {
		return false
	}
	if s.Time.IsForecast() && set.time.moments != nil {
		return true
	}
	return s.Time.ID == "" || s.Stretch == 0 || 2*set.Extent(i).Steps < s.Stretch
}

// ownSteps returns the steps of sequence i, without the run-in that belongs to the window before.
func (s *Set) ownSteps(i int) (first, end int) {
	sp := s.span(i)
	if s.time.everyStep {
		return sp.scored, sp.end
	}
	return sp.first, sp.end
}

// noteSteps adds the steps of a whole table to a history, with the roles of their sequences. It leaves
// out the stretches that occur more than once, as that of a sensor at rest would in new rows too.
func (s *Schema) noteSteps(h history, set *Set, roles []role) {
	tracks, moments := s.tracks(set), set.time.moments
	var counts map[uint64]int
	if s.Stretch > 0 {
		counts = stretches(tracks, s.Stretch)
	}
	for i, r := range roles {
		t, note := tracks[set.span(i).series], func(id uint64) { h[id] = max(h[id], r) }
		for step, end := set.ownSteps(i); step < end; step++ {
			if moments != nil {
				note(moments[step])
				note(t.dated(step, moments[step]))
			}
			if s.Stretch == 0 || step+1-t.first < s.Stretch {
				continue
			}
			if id := checksum(t.last(s.Stretch, step)); counts[id] == 1 {
				note(id)
			}
		}
	}
}

// stepRoles returns what a history has used each step of a table for.
func (s *Schema) stepRoles(h history, set *Set) []role {
	roles := make([]role, set.time.steps.Len())
	for _, t := range s.tracks(set) {
		if !t.findMoments(h, set.time.moments, roles) && s.Stretch > 0 {
			t.findStretches(h, s.Stretch, set.time.moments != nil, roles)
		}
	}
	return roles
}

// findMoments fills in the roles of a series, and reports true, if nine in ten of its known moments have the values
// that they had. Any other series has only the id and the times of a known one, as when each file counts both from 1.
func (t track) findMoments(h history, moments []uint64, roles []role) bool {
	var known, same int
	for step := t.first; step < t.end && moments != nil; step++ {
		if h[moments[step]] != unmet {
			known++
		}
		if roles[step] = h[t.dated(step, moments[step])]; roles[step] != unmet {
			same++
		}
	}
	if same == 0 || 10*same < 9*known {
		clear(roles[t.first:t.end])
		return false
	}
	return true
}

// findStretches gives each step the role of the first known stretch that it is part of. Where the times say
// that the steps are new, a stretch counts only if most around it are known too. A few values may recur,
// and do in rounded figures.
func (t track) findStretches(h history, length int, hasNewTimes bool, roles []role) {
	const around = 8
	first := t.first + length - 1
	known := lists.Map(lists.Indices(max(t.end-first, 0)), func(i int) role {
		return h[checksum(t.last(length, first+i))]
	})
	for i, r := range known {
		near := known[max(i-around, 0):min(i+around+1, len(known))]
		if r == unmet || hasNewTimes && 4*len(placesOf(near, unmet)) > len(near) {
			continue
		}
		for step := first + i; step > first+i-length && roles[step] == unmet; step-- {
			roles[step] = r
		}
	}
}

// untracedSteps returns a note if the model will not know over a tenth of its steps again in other sequences.
func (s *Schema) untracedSteps(h history, set *Set) []string {
	if set.time.moments != nil { // by which it has just noted each one
		return nil
	}
	if roles := s.stepRoles(h, set); 10*len(placesOf(roles, unmet)) <= len(roles) {
		return nil
	}
	return []string{"the values alone do not tell the steps apart: without a column of times, " +
		"the model will not recognize the ones that it learned from in a file that has grown or starts at another row"}
}
