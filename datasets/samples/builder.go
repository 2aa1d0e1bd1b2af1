package samples

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Rows are the samples of a table, as a model takes them.
type Rows struct {
	*Set
	// Lines has each sample's line in the file, from 1.
	Lines []int
	// IDs has that of each series, for a table in time order with a column of them.
	IDs []string
	// Notes tell of each choice made in reading it, and of all that was left out.
	Notes []string
}

// A Builder makes a set of the rows of a table. It takes the values that [Column.Parse] gives.
type Builder struct {
	schema *Schema
	set    Set
	// always has the columns that are stored even where they are 0, and next is the first that this row still lacks.
	always  []int
	next    int
	offsets []float64
	hasGaps bool
}

// NewBuilder returns a builder for the schema's columns.
func NewBuilder(s *Schema) *Builder {
	width := lists.Sum(s.Features, Column.Width)
	b := &Builder{schema: s, always: lists.Indices(len(s.Features))}
	b.offsets = lists.Map(s.Features, func(c Column) float64 { return c.Offset })
	b.set = Set{shape: []int{width}, features: width, outputs: lists.Sum(s.Targets, Column.Width), classes: s.Targets[0].Categories}
	if s.Sparse {
		b.set.sparse = &Sparse{Features: len(s.Features), Starts: []int{0}}
		b.always = lists.Filter(b.always, func(k int) bool { return s.Features[k].Categories != nil || s.Features[k].Offset != 0 })
	}
	return b
}

// Cells returns the most values that some rows are stored as. For a sparse schema, it asks how many are not zero.
func (b *Builder) Cells(rows int, nonzeros func() int) int {
	if b.schema.Sparse {
		return min(rows*len(b.always)+nonzeros(), rows*len(b.schema.Features))
	}
	return rows * len(b.always)
}

// Grow makes room for some more stored values.
func (b *Builder) Grow(cells int) {
	if x := b.set.sparse; x != nil {
		x.Indices, x.Values = slices.Grow(x.Indices, cells), slices.Grow(x.Values, cells)
	} else {
		b.set.values = slices.Grow(b.set.values, cells)
	}
}

// Put adds a value to the current row. The columns must ascend, and those that are passed over are 0.
func (b *Builder) Put(column int, value float64) {
	b.zeroUpTo(column)
	if b.next < len(b.always) && b.always[b.next] == column {
		b.next++
	} else if value == 0 {
		return
	}
	b.store(column, value)
}

func (b *Builder) zeroUpTo(column int) {
	for ; b.next < len(b.always) && b.always[b.next] < column; b.next++ {
		b.store(b.always[b.next], 0)
	}
}

// gap is the one NaN that stands for a missing value, so that checksums agree.
var gap = math.Float32frombits(0x7fc00000)

func (b *Builder) store(column int, value float64) {
	stored := float32(value - b.offsets[column])
	if isGap(stored) {
		stored, b.hasGaps = gap, true
	}
	if x := b.set.sparse; x != nil {
		x.Indices, x.Values = append(x.Indices, int32(column)), append(x.Values, stored)
	} else {
		b.set.values = append(b.set.values, stored)
	}
}

// End ends the current row. Either all rows have targets, or none.
func (b *Builder) End(targets []float64) {
	set := &b.set
	b.zeroUpTo(len(b.schema.Features))
	if b.next = 0; set.sparse != nil {
		set.sparse.Starts = append(set.sparse.Starts, len(set.sparse.Values))
	}
	for _, v := range targets {
		switch {
		case set.classes != nil:
			set.labels = append(set.labels, int32(v))
		case math.IsNaN(v):
			set.targets, set.lacksTargets = append(set.targets, gap), true
		default:
			set.targets = append(set.targets, float32(v))
		}
	}
	set.rows = append(set.rows, len(set.rows))
}

// Values returns the features so far, row after row, unless the schema is sparse. The pixels of images are to be scaled there, to run from 0 to 1.
func (b *Builder) Values() []float32 { return b.set.values }

// Set returns the finished set.
func (b *Builder) Set() *Set {
	set := b.set
	set.table = b.schema
	if b.schema.Pixels != nil {
		set.shape, set.scaled = b.schema.Pixels, true
	}
	if b.hasGaps || slices.ContainsFunc(b.schema.Features, func(c Column) bool { return c.Categories != nil || c.Gaps == Flagged }) {
		set.slots = slotsOf(b.schema.Features)
	}
	return &set
}
