package kernel

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// NewTiles returns zeroed tiles whose neurons are read in no order. For large tiles
// it asks for huge pages, or each edge would cost a walk of the page table.
func NewTiles(tiles, neurons int) []Lanes {
	const size = 4 * Width
	n := tiles * neurons
	if neurons*size < hugePage {
		return make([]Lanes, n)
	}
	pages := roundUp(n*size, hugePage)
	all := make([]Lanes, (pages+hugePage)/size)
	lanes := all[-uintptr(unsafe.Pointer(&all[0]))%hugePage/size:]
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&lanes[0])), pages), unix.MADV_HUGEPAGE) // it is only advice
	return lanes[:n:n]
}
