//go:build !linux

package kernel

// NewTiles returns zeroed tiles whose neurons are read in no order.
func NewTiles(tiles, neurons int) []Lanes { return make([]Lanes, tiles*neurons) }
