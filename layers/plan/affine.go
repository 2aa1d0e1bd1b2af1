package plan

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// An affine is the function W x + b, with W in compressed rows. Its methods leave their operands as they are.
type affine struct {
	columns int
	// Row r has the sources and weights from start[r] up to start[r+1], by ascending source.
	start, sources []int32
	weights, bias  []float32
	quantizer      *ops.Quantizer // of x, or nil
}

// isAffine reports whether [affineOf] takes a node of a linear function or a convolution: if it has sparse weights,
// and no drive.
func isAffine(n *ops.Node) bool {
	return n.In[ops.Weights].Tensor().Wiring != nil && len(n.In) == ops.Drive
}

func affineOf(n *ops.Node) affine {
	weights := n.In[ops.Weights].Tensor()
	w := weights.Wiring
	f := affine{columns: w.Sources(), weights: weights.Floats, bias: n.In[ops.Bias].Tensor().Floats, quantizer: weights.Quantizer}
	f.start, f.sources = w.Rows()
	if f.bias == nil {
		f.bias = make([]float32, w.Targets())
	}
	return f
}

// constants returns the weights and the bias as the inputs of a node.
func (f affine) constants() (weights, bias *ops.Value, err error) {
	w, err := graph.FromRows(f.columns, f.start, f.sources)
	if err != nil {
		return nil, nil, err
	}
	matrix := ops.Sparse(w, f.weights)
	matrix.Quantizer = f.quantizer
	return ops.NewConstant(matrix), ops.NewConstant(ops.Vector(f.bias)), nil
}

// addAffine adds the node of a linear function or a convolution with some weights.
func (e *Editor) addAffine(op ops.Op, x *ops.Value, f affine) *ops.Value {
	weights, bias, err := f.constants()
	e.OK(err)
	return e.Add(op, x, weights, bias)
}

// diagonal returns the function that gives each value its own factor and shift.
func diagonal(factors, shifts []float32) affine {
	f := affine{columns: len(factors), start: []int32{0}, bias: shifts}
	for i, factor := range factors {
		if factor != 0 {
			f.sources, f.weights = append(f.sources, int32(i)), append(f.weights, factor)
		}
		f.endRow()
	}
	return f
}

// selection returns the function that picks some of so many values, and gives zero for a place beyond them.
func selection(places []int64, columns int) affine {
	f := affine{columns: columns, start: []int32{0}, bias: make([]float32, len(places))}
	for _, place := range places {
		if 0 <= place && place < int64(columns) {
			f.sources, f.weights = append(f.sources, int32(place)), append(f.weights, 1)
		}
		f.endRow()
	}
	return f
}

func (f *affine) endRow() { f.start = append(f.start, int32(len(f.sources))) }

func (f affine) row(r int) (sources []int32, weights []float32) {
	from, to := f.start[r], f.start[r+1]
	return f.sources[from:to], f.weights[from:to]
}

func (f affine) isDiagonal() bool {
	for r := range f.bias {
		if sources, _ := f.row(r); len(sources) > 1 || len(sources) == 1 && int(sources[0]) != r {
			return false
		}
	}
	return true
}

// edgesAfter returns at most how many edges [affine.after] gives.
func (f affine) edgesAfter(first affine) int {
	return lists.Sum(f.sources, func(source int32) int { return int(first.start[source+1] - first.start[source]) })
}

// after returns the function that applies first, and then f.
func (f affine) after(first affine) affine {
	type term struct {
		source int32
		weight float32
	}
	edges := f.edgesAfter(first)
	both := affine{
		columns:   first.columns,
		quantizer: f.quantizerAfter(first),
		start:     []int32{0},
		sources:   make([]int32, 0, edges),
		weights:   make([]float32, 0, edges),
	}
	var terms []term
	for r, bias := range f.bias {
		terms = terms[:0]
		sum := float64(bias)
		middles, weights := f.row(r)
		for i, middle := range middles {
			sum += float64(weights[i]) * float64(first.bias[middle])
			sources, inner := first.row(int(middle))
			for k, source := range sources {
				terms = append(terms, term{source, weights[i] * inner[k]})
			}
		}
		lists.SortBy(terms, func(t term) int { return int(t.source) })
		for i, t := range terms {
			if i > 0 && terms[i-1].source == t.source {
				both.weights[len(both.weights)-1] += t.weight
			} else {
				both.sources, both.weights = append(both.sources, t.source), append(both.weights, t.weight)
			}
		}
		both.bias = append(both.bias, float32(sum))
		both.endRow()
	}
	return both
}

// quantizerAfter returns that of [affine.after]. If f has one, the first function must only scale and shift.
func (f affine) quantizerAfter(first affine) *ops.Quantizer {
	if f.quantizer == nil {
		return first.quantizer
	}
	q := new(ops.Quantizer)
	for i, factor := range f.quantizer.Factors {
		q.Factors, q.Shifts = append(q.Factors, factor*first.weights[i]), append(q.Shifts, f.quantizer.Shifts[i]+factor*first.bias[i])
	}
	return q
}

// usedColumns returns those that have an edge, and at least one.
func (f affine) usedColumns() []int {
	used := make([]bool, f.columns)
	used[0] = len(f.sources) == 0
	for _, source := range f.sources {
		used[source] = true
	}
	return lists.Marked(used)
}

// withColumns returns the function of only some ascending columns, among which are all used ones.
func (f affine) withColumns(columns []int) affine {
	places := make([]int32, f.columns)
	for place, column := range columns {
		places[column] = int32(place)
	}
	if q := f.quantizer; q != nil {
		f.quantizer = &ops.Quantizer{Factors: lists.Pick(q.Factors, columns), Shifts: lists.Pick(q.Shifts, columns)}
	}
	f.columns, f.sources = len(columns), lists.Map(f.sources, func(source int32) int32 { return places[source] })
	return f
}

func (f affine) withRows(rows []int) affine {
	kept := affine{columns: f.columns, start: []int32{0}, bias: lists.Pick(f.bias, rows), quantizer: f.quantizer}
	for _, r := range rows {
		sources, weights := f.row(r)
		kept.sources, kept.weights = append(kept.sources, sources...), append(kept.weights, weights...)
		kept.endRow()
	}
	return kept
}
