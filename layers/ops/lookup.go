package ops

import "fmt"

func init() { Register[Lookup]("lookup") }

// Lookup replaces each index by that row of a table, as an embedding does. Its inputs are computed integers, and a
// constant matrix, which may be sparse. The output has one more axis than the indices.
// An index that is negative, or beyond the last row, is an error.
type Lookup struct{}

// Infer implements [Op].
func (Lookup) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	indices := in[0]
	if !isComputed(indices) || indices.Elem != Int64 {
		return nil, fmt.Errorf("the indices are %v, want %s samples", indices, Int64)
	}
	_, width, err := wantMatrix(in[1])
	if err != nil {
		return nil, err
	}
	return []Type{indices.WithElem(Float32).WithFixed(append(indices.Fixed(), width)...)}, nil
}

// Validate implements [Validator].
func (Lookup) Validate(in []Tensor) error {
	rows := int64(in[1].Shape[0])
	for _, index := range in[0].Ints {
		if index < 0 || index >= rows {
			return fmt.Errorf("an index is %d, want 0 to %d for a table of %d rows", index, rows-1, rows)
		}
	}
	return nil
}

// Eval implements [Op].
func (Lookup) Eval(out, in []Tensor) {
	y, table := out[0].Floats, in[1]
	if width := table.Shape[1]; len(table.Floats) == size(table.Shape) {
		for i, row := range in[0].Ints {
			copy(y[i*width:][:width], table.Floats[int(row)*width:])
		}
		return
	}
	clear(y)
	eachLookedUp(in[0].Ints, table, func(element, weight int) { y[element] = table.Floats[weight] })
}

// Grad implements [Differentiable].
func (Lookup) Grad(dIn, dOut, in, _ []Tensor) {
	dTable, dy := dIn[1].Floats, dOut[0].Floats
	if dTable == nil {
		return
	}
	eachLookedUp(in[0].Ints, in[1], func(element, weight int) { dTable[weight] += dy[element] })
}

// Place implements [Placer]. A channel is one neuron for all indices.
func (Lookup) Place(p *Placing) [][]int { return [][]int{p.mixChannels()} }

// eachLookedUp passes each element of the output that has a weight, and that weight's place in the table's Floats.
func eachLookedUp(indices []int64, table Tensor, do func(element, weight int)) {
	width := table.Shape[1]
	if table.Wiring == nil {
		for i, row := range indices {
			for column := range width {
				do(i*width+column, int(row)*width+column)
			}
		}
		return
	}
	start, columns := table.Wiring.Rows()
	for i, row := range indices {
		for edge := start[row]; edge < start[row+1]; edge++ {
			do(i*width+int(columns[edge]), int(edge))
		}
	}
}
