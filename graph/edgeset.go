package graph

import "math/bits"

// An edgeSet is a hash table of a fixed size with linear probing. Unlike a map, it can say where an edge would lie,
// so that the memory for many lookups is fetched at once.
type edgeSet struct {
	slots    []uint64 // a key, or 0
	shift    int
	bothWays bool   // an edge and its reverse are one
	fetched  uint64 // keeps the compiler from dropping the loads of fetch
}

func newEdgeSet(edges []Edge, bothWays bool) *edgeSet {
	size := bits.Len(uint(3 * len(edges)))
	s := &edgeSet{slots: make([]uint64, 1<<size), shift: 64 - size, bothWays: bothWays}
	for _, e := range edges {
		s.add(e)
	}
	return s
}

func (s *edgeSet) key(e Edge) uint64 {
	if s.bothWays {
		e = Edge{min(e.Source, e.Target), max(e.Source, e.Target)}
	}
	return uint64(e.Source)<<32 + uint64(e.Target) + 1
}

// home returns the slot where the search for a key starts, by Fibonacci hashing.
func (s *edgeSet) home(key uint64) int { return int(key * 0x9e3779b97f4a7c15 >> s.shift) }

func (s *edgeSet) wrap(slot int) int { return slot & (len(s.slots) - 1) }

// find returns the slot of an edge, or the empty one where it belongs.
func (s *edgeSet) find(e Edge) int {
	key := s.key(e)
	slot := s.home(key)
	for s.slots[slot] != key && s.slots[slot] != 0 {
		slot = s.wrap(slot + 1)
	}
	return slot
}

func (s *edgeSet) has(e Edge) bool { return s.slots[s.find(e)] != 0 }

func (s *edgeSet) add(e Edge) { s.slots[s.find(e)] = s.key(e) }

// remove closes the gap with the later keys whose search passes it.
func (s *edgeSet) remove(e Edge) {
	gap := s.find(e)
	for slot := s.wrap(gap + 1); s.slots[slot] != 0; slot = s.wrap(slot + 1) {
		if s.wrap(slot-s.home(s.slots[slot])) >= s.wrap(slot-gap) {
			s.slots[gap], gap = s.slots[slot], slot
		}
	}
	s.slots[gap] = 0
}

// fetch brings the place of an edge into the cache. No branch depends on it, so the processor goes on meanwhile.
func (s *edgeSet) fetch(e Edge) { s.fetched += s.slots[s.home(s.key(e))] }
