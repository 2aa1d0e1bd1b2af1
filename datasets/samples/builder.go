package samples

import (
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

// A Builder makes a set of the rows of a table.
type Builder struct {
	schema *Schema
	set    Set
}

// NewBuilder returns a builder for the schema's columns.
func NewBuilder(s *Schema) *Builder {
	width := lists.Sum(s.Features, Column.Width)
	set := Set{shape: []int{width}, features: width, outputs: lists.Sum(s.Targets, Column.Width), classes: s.Targets[0].Categories}
	if slices.ContainsFunc(s.Features, func(c Column) bool { return c.Categories != nil }) {
		set.categories = lists.Map(s.Features, func(c Column) int { return len(c.Categories) })
	}
	return &Builder{s, set}
}

// Add adds a row: what [Column.Parse] gave for each feature and, if they follow, for each target.
func (b *Builder) Add(values []float64) {
	set := &b.set
	for k, c := range b.schema.Features {
		set.values = append(set.values, float32(values[k]-c.Offset))
	}
	for _, v := range values[len(b.schema.Features):] {
		if set.classes != nil {
			set.labels = append(set.labels, int32(v))
		} else {
			set.targets = append(set.targets, float32(v))
		}
	}
	set.rows = append(set.rows, len(set.rows))
}

// Values returns the features so far, row after row. The pixels of images are to be scaled there, to run from 0 to 1.
func (b *Builder) Values() []float32 { return b.set.values }

// Set returns the finished set.
func (b *Builder) Set() *Set {
	if b.schema.Pixels != nil {
		b.set.shape, b.set.scaled = b.schema.Pixels, true
	}
	return &b.set
}
