package kernel

import "unsafe"

// Width is the number of samples in a tile.
const Width = 32

// Lanes holds one neuron's value for each sample of a tile.
type Lanes = [Width]float32

// interleaveGroup is the number of neurons that the assembly interleaves at once.
const interleaveGroup = 16

// Tiles returns the number of tiles that n samples need.
func Tiles(n int) int { return (n + Width - 1) / Width }

// Tile returns tile t of a batch with the given number of neurons, or nil for a nil batch.
func Tile(batch []Lanes, neurons, t int) []Lanes {
	return span(batch, t*neurons, (t+1)*neurons)
}

// span slices an optional argument.
func span[T any](s []T, from, to int) []T {
	if s == nil {
		return nil
	}
	return s[from:to]
}

// Floats returns the memory of x as one slice.
func Floats(x []Lanes) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*Width)
}

// AsLanes is the inverse of [Floats].
func AsLanes(x []float32) []Lanes {
	if len(x) < Width {
		return nil
	}
	return unsafe.Slice((*Lanes)(x), len(x)/Width)
}

// Interleave fills a tile from up to [Width] samples, where row(s) returns the
// len(tile) values of sample s. Spare lanes repeat the last sample, so they
// hold nothing that a real sample would not.
func Interleave(tile []Lanes, samples int, row func(s int) []float32) {
	active.interleave(interleaveEnd(tile, samples, row, 1))
}

// InterleaveBytes is [Interleave] for bytes, which it multiplies by scale.
func InterleaveBytes(tile []Lanes, samples int, row func(s int) []byte, scale float32) {
	body, rows := interleaveEnd(tile, samples, row, scale)
	active.learning().interleaveBytes(body, rows, scale)
}

// interleaveEnd fills the end of the tile that is too short for the assembly,
// and returns the assembly's arguments for the rest.
func interleaveEnd[T float32 | byte](tile []Lanes, samples int, row func(int) []T, scale float32) (body []Lanes, rows [Width]*T) {
	whole := len(tile) - len(tile)%interleaveGroup
	var values []T
	for s := range rows {
		if s < samples {
			values = row(s)
		}
		require(len(values) == len(tile), "a sample and its tile differ in length")
		rows[s] = &values[0]
		for i := whole; i < len(tile); i++ {
			tile[i][s] = float32(values[i]) * scale
		}
	}
	return tile[:whole], rows
}

// Deinterleave writes the tile's first len(rows)/len(tile) samples to rows,
// one after another.
func Deinterleave(rows []float32, tile []Lanes) {
	samples := len(rows) / len(tile)
	if samples >= fewLanes && len(tile) >= interleaveGroup {
		square := squares.Get().(*[Width]Lanes)
		for done := 0; done < len(tile); done += Width {
			neurons := min(Width, len(tile)-done)
			transpose(square[:], tile[done:][:neurons])
			for s := range samples {
				copy(rows[s*len(tile)+done:], square[s][:neurons])
			}
		}
		squares.Put(square)
		return
	}
	for s := range samples {
		row := rows[s*len(tile):][:len(tile)]
		for i := range row {
			row[i] = tile[i][s]
		}
	}
}

// fewLanes is the number below which it is faster to pick lanes one by one than to transpose them all.
const fewLanes = 6

// transpose fills a square with up to [Width] vectors on their side. Spare lanes repeat the last.
func transpose(square, vectors []Lanes) {
	var rows [Width]*float32
	for i := range rows {
		rows[i] = &vectors[min(i, len(vectors)-1)][0]
	}
	active.interleave(square[:Width], rows)
}

func asPartials(x []float32) []partial {
	return unsafe.Slice((*partial)(unsafe.Pointer(unsafe.SliceData(x))), len(x)/len(partial{}))
}
