package kernel

import "unsafe"

// A sparse kernel reads and writes a tile in no order, which the processor cannot foresee, and a convolution copies
// its rows between its products. In a batch that is beyond the cache, both would wait for memory longer than they
// compute. So the kernels ask for the next tile or row meanwhile, a line at a time.

// cachedVectors is the number of vectors that stay in any L2 cache.
const cachedVectors = 4096

// lineFloats is the size of a line of the cache.
const lineFloats = 16

// ahead is the memory that is needed next. Either part may be nil.
type ahead [2][]float32

// A fetch has two addresses, and the bytes by which a kernel advances each when it asks for a line. It is only advice,
// and the zero value asks for nothing.
type fetch = [4]uintptr

// nextTile returns the tile after one, or nil if there is none or the batch stays in the cache.
func nextTile(batch []Lanes, neurons, tile int) []float32 {
	if len(batch) <= cachedVectors || (tile+2)*neurons > len(batch) {
		return nil
	}
	return Floats(Tile(batch, neurons, tile+1))
}

// over returns the fetch for kernels that ask so many times in all.
func (a ahead) over(asks int) (f fetch) {
	if len(a[0]) == 0 {
		a[0] = a[1]
	} else if len(a[1]) == 0 {
		a[1] = a[0]
	}
	for i, floats := range a {
		if len(floats) > 0 && asks > 0 {
			f[i], f[2+i] = uintptr(unsafe.Pointer(&floats[0])), uintptr(min(4*lineFloats, (4*len(floats)+asks-1)/asks))
		}
	}
	return f
}

// advanced returns a fetch after it has asked so many times.
func advanced(f fetch, asks int) fetch {
	return fetch{f[0] + f[2]*uintptr(asks), f[1] + f[3]*uintptr(asks), f[2], f[3]}
}

// after returns the fetch for a kernel that asks once for every four edges, and starts after some of a tile's.
func (a ahead) after(done, edges int) fetch {
	for i, floats := range a {
		a[i] = floats[len(floats)*done/max(edges, 1):]
	}
	// The last edges of a row fetch nothing, so the others go an eighth faster.
	return a.over((edges - done) * 8 / (9 * quad))
}
