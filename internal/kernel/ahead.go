package kernel

import "unsafe"

// A sparse kernel reads and writes a tile in no order, which the processor cannot foresee. In a batch that is beyond
// the cache, it would wait for memory longer than it computes. So it asks for the next tile meanwhile, a line at a time.

// cachedVectors is the number of vectors that stay in any L2 cache.
const cachedVectors = 4096

// ahead is the memory that is needed after a tile. Either part may be nil.
type ahead [2][]Lanes

// A fetch has two addresses, and the bytes by which a kernel advances each for every four edges. It is only advice,
// and the zero value asks for nothing.
type fetch = [4]uintptr

// nextTile returns the tile after one, or nil if there is none or the batch stays in the cache.
func nextTile(batch []Lanes, neurons, tile int) []Lanes {
	if len(batch) <= cachedVectors || (tile+2)*neurons > len(batch) {
		return nil
	}
	return Tile(batch, neurons, tile+1)
}

// after returns the fetch for a kernel that starts after some of a tile's edges.
func (a ahead) after(done, edges int) (f fetch) {
	const line, vector = 64, 4 * Width
	if a[0] == nil {
		a[0] = a[1]
	} else if a[1] == nil {
		a[1] = a[0]
	}
	for i, lanes := range a {
		if lanes != nil && edges > 0 {
			// The last edges of a row fetch nothing, so the others go an eighth faster.
			step := min(line, len(lanes)*vector*quad*9/(8*edges)+1)
			f[i], f[2+i] = uintptr(unsafe.Pointer(&lanes[0]))+uintptr(len(lanes)*done/edges*vector), uintptr(step)
		}
	}
	return f
}
