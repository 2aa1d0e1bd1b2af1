package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A sparseEntry stands for a network's first layer, and any scaling before it, when the samples are mostly
// zeros. It takes their other values from the scope's set, so that no tile of all features is ever filled.
type sparseEntry struct {
	*Sparse
	scale *Scale // or nil
}

// entry returns the network's sparseEntry, if it has one, and the layers after it.
func (n *Network) entry() (e sparseEntry, rest []Layer, ok bool) {
	rest = n.body.parts
	if scale, ok := rest[0].(*Scale); ok && !scale.inverse {
		e.scale, rest = scale, rest[1:]
	}
	e.Sparse, ok = rest[0].(*Sparse)
	return e, rest[1:], ok && n.series == nil
}

// centered appends the features whose zeros do not stay zeros.
func (e sparseEntry) centered(features []int32) []int32 {
	for i := 0; e.scale != nil && i < len(e.scale.scaling.Mean); i++ {
		if e.scale.scaling.Mean[i] != 0 && e.scale.scaling.Deviation[i] != 0 {
			features = append(features, int32(i))
		}
	}
	return features
}

// Inputs is that of a tile that nothing reads.
func (sparseEntry) Inputs() int { return 1 }

func (e sparseEntry) newPass(tiles int, _ bool) reversible {
	return &entryPass{sparsePass: newSparsePass(e.Synapses, tiles), entry: e}
}

type entryPass struct {
	*sparsePass
	entry    sparseEntry
	centered []int32
	batch    kernel.Nonzeros
}

func (p *entryPass) load(s *scope) {
	p.sparsePass.load(s)
	p.centered = p.entry.centered(p.centered[:0])
}

func (p *entryPass) forward(s *scope, y, _ []lanes) {
	x := &p.batch
	x.Start, x.Columns, x.Values = append(x.Start[:0], 0), x.Columns[:0], x.Values[:0]
	for _, row := range s.rows {
		first := len(x.Values)
		x.Columns, x.Values = s.set.AppendNonzeros(x.Columns, x.Values, row)
		if p.entry.scale != nil {
			p.standardize(first)
		}
		x.Start = append(x.Start, len(x.Values))
	}
	p.product.MulNonzeros(s.threads, y, x, p.biasValues(), p.after.first(s))
	p.after.finish(s, y)
	p.y = y
}

// standardize scales the last sample, which starts at first. It adds the centered features that the sample lacks.
func (p *entryPass) standardize(first int) {
	x, scaling := &p.batch, p.entry.scale.scaling
	own := x.Columns[first:]
	for _, c := range p.centered {
		if _, found := slices.BinarySearch(own, c); !found {
			x.Columns, x.Values = append(x.Columns, c), append(x.Values, 0)
		}
	}
	for i, c := range x.Columns[first:] {
		x.Values[first+i] = (x.Values[first+i] - scaling.Mean[c]) * kernel.Reciprocal(scaling.Deviation[c])
	}
}

func (p *entryPass) values(s *scope, of side) [][]float32 {
	if of != sources {
		return p.sparsePass.values(s, of)
	}
	features := lists.Map(lists.Indices(p.wiring.Sources()), func(int) []float32 { return make([]float32, s.samples) })
	for sample := range s.samples {
		columns, values := p.batch.Sample(sample)
		for i, c := range columns {
			features[c][sample] = values[i]
		}
	}
	return features
}

func (p *entryPass) reverse() reversePass {
	r := p.sparsePass.reverse().(*sparseReverse)
	r.nonzeros = &p.batch
	return r
}
