package samples

import (
	"hash/crc32"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Landmarks are the checksums of a few samples at even steps through a set. They let a model know data that has no name.
type Landmarks []uint32

const landmarks = 32

func (s *Set) checksum(sample int) uint32 {
	return crc32.ChecksumIEEE([]byte(s.pick([]int{sample}).Fingerprint()))
}

// LandmarksOf returns those of a set.
func LandmarksOf(set *Set) Landmarks {
	n := min(landmarks, set.Len())
	return lists.Map(lists.Indices(n), func(i int) uint32 { return set.checksum(i * set.Len() / n) })
}

// AreInPlace reports whether a set has most of them where the one of so many samples had, as far as it reaches.
// So it is that set, or was made by adding to its end or cutting that off.
func (l Landmarks) AreInPlace(set *Set, samples int) bool {
	lead := 0
	for i, want := range l {
		if place := i * samples / len(l); place >= set.Len() {
			break
		} else if lead--; set.checksum(place) == want {
			lead += 2
		}
	}
	return lead > 0
}

// AreIn reports whether a set has any of them.
func (l Landmarks) AreIn(set *Set) bool {
	return l != nil && slices.ContainsFunc(lists.Indices(set.Len()), func(i int) bool { return slices.Contains(l, set.checksum(i)) })
}
