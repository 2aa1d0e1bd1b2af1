package datasets

import (
	"context"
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

// rowIDs returns a checksum of each sample's features that no other sample of the set
// has: equal ones are counted through. It also returns the share of such repeats.
func (s *Set) rowIDs() (ids []uint64, repeats float64) {
	checksum := func(content []byte) uint64 {
		sum := sha256.Sum256(content)
		return binary.LittleEndian.Uint64(sum[:]) >> (64 - rowIDBits)
	}
	counts := make(map[uint64]uint64, s.Len())
	var encoded []byte
	for i := range s.Len() {
		encoded = appendFloats(encoded[:0], s.stored(i))
		id := checksum(encoded)
		counts[id]++
		if n := counts[id]; n > 1 {
			id = checksum(binary.AppendUvarint(encoded, n))
		}
		ids = append(ids, id)
	}
	for _, n := range counts {
		if n > 1 {
			repeats += float64(n)
		}
	}
	return ids, repeats / float64(s.Len())
}

// roles returns what the model's history has used each row of a file for. It cannot
// tell if that goes back to a model of format 1, and the file has some of its rows.
func (s *Schema) roles(set *Set) (roles []role, known bool) {
	ids, _ := set.rowIDs()
	past := decodeHistory(s.History)
	roles = lists.Map(ids, func(id uint64) role { return past[id] })
	if first := s.formerRows(set); first != nil {
		copy(roles, slices.Repeat([]role{trained}, first.Len()))
		for _, i := range first.holdOut(lists.Indices(first.Len()), s.TestShare, 0) {
			roles[i] = tested
		}
		return roles, true
	}
	return roles, s.Witnesses == nil || !slices.ContainsFunc(lists.Indices(set.Len()), func(i int) bool {
		return slices.Contains(s.Witnesses, crc32.ChecksumIEEE(appendFloats(nil, set.Sample(i))))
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
}

// ReadTest reads the rows of a table to score a model on, without those that it learned from.
func (s *Schema) ReadTest(ctx context.Context, path string, o ReadOptions) (Test, error) {
	rows, err := s.readLabeled(ctx, path, o)
	if err != nil {
		return Test{}, err
	}
	return s.test(rows), nil
}

func (s *Schema) test(rows Rows) Test {
	t := Test{Rows: rows}
	roles, known := s.roles(rows.Set)
	unseen := slices.DeleteFunc(lists.Indices(rows.Len()), func(i int) bool { return roles[i] > tested })
	// Where rows often repeat, so do new ones, and leaving those out would skew the test.
	seen, byChance := rows.Len()-len(unseen), s.Repeats*float64(rows.Len())
	switch {
	case !known:
		t.Tainted = true
	case seen == 0:
	case float64(seen) <= 2*byChance+3*math.Sqrt(byChance) && rows.Fingerprint() != s.Fingerprint:
		t.Notes = append(t.Notes, fmt.Sprintf("kept %d test rows that equal training rows, as those repeat about as often", seen))
	case len(unseen) == 0:
		t.Tainted = true
	default:
		t.Set, t.Lines, t.HeldOut = rows.pick(unseen), lists.Pick(rows.Lines, unseen), true
		t.Notes = append(t.Notes, fmt.Sprintf("left out %d of the %d rows to test on, since the model learns or has learned from them", seen, rows.Len()))
	}
	return t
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
