package samples

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A role is what a model's history has used a row for. The later ones have shown it more of the row.
type role uint64

const (
	unmet role = iota
	tested
	validated
	trained

	roleBits = 2
)

// rowIDBits make it rare, even among millions of rows, that a new row is taken for a known one.
const rowIDBits = 40

// A history has the role of each row, by its id.
type history map[uint64]role

// encode lists each id and role, in order, as the distance from the one before.
func (h history) encode() (content []byte) {
	var last uint64
	for _, id := range slices.Sorted(maps.Keys(h)) {
		content, last = binary.AppendUvarint(content, (id-last)<<roleBits|uint64(h[id])), id
	}
	return content
}

func decodeHistory(content []byte) history {
	h, id := history{}, uint64(0)
	for {
		entry, n := binary.Uvarint(content)
		if n <= 0 {
			return h
		}
		id, content = id+entry>>roleBits, content[n:]
		h[id] = role(entry % (1 << roleBits))
	}
}

func checksum(content []byte) uint64 {
	sum := sha256.Sum256(content)
	return binary.LittleEndian.Uint64(sum[:]) >> (64 - rowIDBits)
}

// constants marks the constant features, in a list that fits the cache.
func (s *Schema) constants() []bool {
	return lists.Map(s.Features, func(c Column) bool { return c.Constant })
}

// rowIDs returns a checksum of each sample's features that no other sample of the set has, as
// equal ones are counted through. It also returns, for each sample, the first that equals it.
func (s *Schema) rowIDs(set *Set) (ids []uint64, firsts []int) {
	s, set = s.asTraced(set)
	type group struct{ first, count int }
	groups := make(map[uint64]group, set.Len())
	var encoded []byte
	constant := s.constants()
	for i := range set.Len() {
		encoded = s.appendRow(encoded[:0], set, i, constant)
		id := checksum(encoded)
		g, met := groups[id]
		if !met {
			g.first = i
		}
		if groups[id] = (group{g.first, g.count + 1}); met {
			id = checksum(binary.AppendUvarint(encoded, uint64(g.count+1)))
		}
		if s.mayRecur(set, i) { // so it is no copy
			g.first = i
		}
		ids, firsts = append(ids, id), append(firsts, g.first)
	}
	return ids, firsts
}

// appendRow adds what tells a sample from others: its pixels as bytes, or its features that are not constant.
// A recording's trials may have one stimulus, so there the activity counts too.
func (s *Schema) appendRow(encoded []byte, set *Set, i int, constant []bool) []byte {
	if set.pixels != nil {
		return append(encoded, row(set.pixels, set.features, set.rows[i])...)
	}
	set.eachStored(i, func(k int, v float32) {
		switch {
		case s.Pixels != nil:
			encoded = append(encoded, byte(int(v/pixelScale+0.5)))
		case constant[k%len(constant)]:
		case set.sparse != nil:
			encoded = appendNonzero(encoded, k, v)
		default:
			encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(v))
		}
	})
	if !s.IsRecording() {
		return encoded
	}
	steps := set.pick([]int{i}).Scored()
	for step := range steps.Len() {
		encoded = appendFloats(encoded, steps.AllTargets(step))
	}
	return encoded
}

// Recall returns a schema of images whose history also covers a data set that the model has learned
// from under the given splits; for none, from all of it. Such sets are too large to list in the model.
func (s *Schema) Recall(train *Set, splits []Split) *Schema {
	if len(splits) > 0 {
		train = train.pick(lists.Indices(min(splits[len(splits)-1].End, train.Len())))
	}
	recalled := *s
	recalled.recalled = history{}
	maps.Copy(recalled.recalled, s.recalled)
	rest, heldOut := train.SplitBy(splits)
	for r, set := range map[role]*Set{trained: rest, validated: heldOut} {
		if set == nil {
			continue
		}
		ids, _ := s.rowIDs(set)
		for _, id := range ids {
			recalled.recalled[id] = max(recalled.recalled[id], r)
		}
	}
	return &recalled
}

// roles returns what the model's history has used each row of a file for. It cannot
// tell if that goes back to a model of format 1, and the file has some of its rows.
func (s *Schema) roles(set *Set) (roles []role, known bool) {
	given := set
	s, set = s.asTraced(set)
	ids, firsts := s.rowIDs(set)
	past := decodeHistory(s.History)
	var steps []role
	if s.isTableInTime() && set.IsSequences() {
		steps = s.stepRoles(past, set)
	}
	for i, id := range ids {
		roles = append(roles, max(past[id], s.recalled[id]))
		if steps != nil {
			if set.time.moments != nil && (s.Time.Window > 0 || s.mayRecur(set, i)) { // its times tell it from an equal one
				roles[i] = unmet
			}
			first, end := set.ownSteps(i)
			roles[i] = max(roles[i], slices.Max(steps[first:end]))
		}
		if s.Repeats == 0 { // a copy is the row itself
			roles[i] = max(roles[i], roles[firsts[i]])
		}
	}
	if s.Repeats > 0 { // where rows are equal by chance, only its id tells whether one is known
		given.eachID(func(row int, _ uint64) { roles[row] = unmet })
	}
	given.eachID(func(row int, id uint64) { roles[row] = max(roles[row], past[id]) })
	if first := s.formerRows(set); first != nil {
		copy(roles, slices.Repeat([]role{trained}, first.Len()))
		for _, i := range first.holdOut(lists.Indices(first.Len()), s.TestShare, 0) {
			roles[i] = tested
		}
		return roles, true
	}
	return roles, s.Checksums == nil || !slices.ContainsFunc(lists.Indices(set.Len()), func(i int) bool {
		return slices.Contains(s.Checksums, crc32.ChecksumIEEE(appendFloats(nil, set.Sample(i))))
	})
}

// formerRows returns the first rows of a file if a model without a history learned from just those.
func (s *Schema) formerRows(set *Set) *Set {
	var n int
	if _, err := fmt.Sscanf(s.Fingerprint, "%dx", &n); err != nil || s.History != nil || n < 1 || n > set.Len() {
		return nil
	}
	if first := set.pick(lists.Indices(n)); first.Fingerprint() == s.Fingerprint {
		return first
	}
	return nil
}

// A Test is the rows of a table to score a model on.
type Test struct {
	Rows
	// HeldOut says that the file has rows that the model learned from, and that they are left out.
	HeldOut bool
	// Tainted says that such rows are among these, so that their score is no test.
	Tainted bool
	// Unsure says that they only may be, as a model that has dropped columns cannot tell. Tainted is then set too.
	Unsure bool
}

// Unseen returns the rows that the model has not learned from in any table.
func (s *Schema) Unseen(rows Rows) Test {
	t := Test{Rows: rows}
	roles, known := s.roles(rows.Set)
	unseen := slices.DeleteFunc(lists.Indices(rows.Len()), func(i int) bool { return roles[i] > tested })
	// Where rows often repeat, so do new ones, and leaving those out would skew the test.
	seen, byChance := rows.Len()-len(unseen), s.Repeats*float64(rows.Len())
	_, traced := s.asTraced(rows.Set)
	if !s.traces(rows.Set) && len(unseen) > 0 {
		t.Tainted, t.Unsure = true, true
		t.Notes = append(t.Notes, "cannot tell whether the model has learned from these rows, as "+s.whyUntraced())
	}
	switch {
	case !known:
		t.Tainted = true
	case seen == 0:
	case rows.ids == nil && float64(seen) <= 2*byChance+3*math.Sqrt(byChance) && traced.Fingerprint() != s.Fingerprint:
		t.Notes = append(t.Notes, fmt.Sprintf("kept %d test rows that equal training rows, as those repeat about as often", seen))
	case s.beyondLearned(rows.Set, roles, unseen) == nil:
		t.Tainted = true
	default:
		if t.Set, t.HeldOut = s.beyondLearned(rows.Set, roles, unseen), true; rows.time == nil {
			t.Lines = lists.Pick(rows.Lines, unseen)
		}
		note := fmt.Sprintf("left out %d of the %d %s to test on, since the model learns or has learned from them", seen, rows.Len(), rows.unit())
		if rows.ids != nil {
			note += ", or from others with their id"
		}
		t.Notes = append(t.Notes, note)
	}
	return t
}

// WithoutHeldOut returns the rows that the model has been neither tested nor validated on, or nil for none. The schema may be nil.
func (s *Schema) WithoutHeldOut(set *Set) *Set {
	if s == nil {
		return set
	}
	roles, _ := s.roles(set)
	return set.pick(slices.DeleteFunc(lists.Indices(set.Len()), func(i int) bool { return roles[i] == tested || roles[i] == validated }))
}

// unit names the samples in a note.
func (s *Set) unit() string {
	if s.IsSequences() {
		return "sequences"
	}
	return "rows"
}

// IsTainted reports whether a set is the test set of another split, and has rows that the model has learned from.
func (s *Schema) IsTainted(set *Set) bool {
	if set.testOf == nil || s.History == nil || bytes.Equal(set.testOf.History, s.History) {
		return false
	}
	if !SameEncoding(set.testOf.Features, s.Features) || set.testOf.Recalls(s) {
		return false
	}
	test := s.Unseen(Rows{Set: set})
	return test.HeldOut || test.Tainted && !test.Unsure
}

// Recalls reports whether a history has all rows of an earlier one, as that of a table that was read like it does.
func (s *Schema) Recalls(earlier *Schema) bool {
	now := decodeHistory(s.History)
	for id, was := range decodeHistory(earlier.History) {
		if now[id] < was {
			return false
		}
	}
	return true
}

// After returns the schema of a model that has learned from an earlier table too, whose rows it still knows.
// The earlier schema may be nil. If it has other columns, it does not count.
func (s *Schema) After(earlier *Schema) *Schema {
	if earlier == nil || !SameInputs(earlier.Features, s.Features) || s.Recalls(earlier) {
		return s
	}
	h := decodeHistory(s.History)
	for id, was := range decodeHistory(earlier.History) {
		h[id] = max(h[id], was)
	}
	both := *s
	both.History, both.Untraced = h.encode(), s.Untraced || earlier.Untraced
	return &both
}

// Taught returns the schema of a model that also learns from a teacher, whose other rows it then knows too.
// Either may be nil. A teacher with other columns does not count.
func (s *Schema) Taught(teacher *Schema) *Schema {
	if s == nil || teacher == nil || !SameInputs(teacher.Features, s.Features) || s.Recalls(teacher) {
		return s
	}
	h, both := decodeHistory(teacher.History), *s
	maps.Copy(h, decodeHistory(s.History)) // its own roles stay, so that it resumes with the same split
	both.History = h.encode()
	return &both
}

// Continues reports whether a table holds out no row that an earlier model has seen more of.
func (s *Schema) Continues(earlier *Schema) bool {
	now := decodeHistory(s.History)
	for id, was := range decodeHistory(earlier.History) {
		if is := now[id]; is != unmet && is < was {
			return false
		}
	}
	return true
}
