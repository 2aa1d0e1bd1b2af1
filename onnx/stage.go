package onnx

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A stage is a layer to be, or a meeting of branches. Until it is built, it can take over what follows it.
type stage struct {
	kind   string // which its name starts with
	origin string // the node that it comes from
	width  int
	inputs []*stage
	build  func(name string) (layers.Layer, error) // nil where branches meet

	// fork is the last stage that all paths to this one pass, and depth the number of such stages.
	fork  *stage
	depth int
	built bool

	activation layers.Activation // empty if it cannot have one
	matrix     *matrix
	scaling    *samples.Scaling
}

func (im *importer) add(kind string, width int, inputs ...*stage) *stage {
	st := &stage{kind: kind, origin: im.converting, width: width, inputs: inputs, fork: inputs[0]}
	for _, other := range inputs[1:] {
		for other != st.fork {
			if other.depth > st.fork.depth {
				other = other.fork
			} else {
				st.fork = st.fork.fork
			}
		}
	}
	st.depth = st.fork.depth + 1
	im.stages, im.spent = im.stages+1, im.spent+width // which the next call of spend checks
	return st
}

// on returns a value with the same shape and places, in the result of a new stage.
func (v *value) on(st *stage) *value {
	return &value{shape: v.shape, data: v.data, from: st, sole: true}
}

// plain returns a computed value as the whole result of a stage.
func (im *importer) plain(v *value) *value {
	if v.isPlain() {
		return v
	}
	st := im.add("select", v.size(), v.from)
	st.build = func(name string) (layers.Layer, error) { return layers.NewSelect(name, v.from.width, v.places()) }
	return (&value{shape: v.shape}).on(st)
}

// unordered is plain for what does not mind the order of the elements.
func (im *importer) unordered(v *value) *value {
	if v.permutes() {
		return v
	}
	return im.plain(v)
}

// join adds a stage that puts some values side by side, and replaces each by its places there.
func (im *importer) join(parts []*value) *stage {
	var inputs []*stage
	width := 0
	for i, part := range parts {
		part = im.unordered(part)
		parts[i] = &value{shape: part.shape, data: lists.Map(part.places(), func(place int) float64 { return float64(width + place) })}
		inputs, width = append(inputs, part.from), width+part.size()
	}
	return im.add("join", width, inputs...)
}

// absorb makes the stage apply a function to each element of its result, if it can.
func (st *stage) absorb(functions []affine) bool {
	if st.scaling != nil {
		return absorbInScaling(st.scaling, functions)
	}
	m := st.matrix
	if m == nil || st.activation != layers.Linear {
		return false
	}
	byTarget := slices.Collect(slices.Chunk(functions, st.width/m.targets))
	if slices.ContainsFunc(byTarget, func(own []affine) bool { return len(slices.Compact(slices.Clone(own))) > 1 }) {
		return false
	}
	if m.bias == nil && slices.ContainsFunc(functions, func(f affine) bool { return f.offset != 0 }) {
		m.bias = make([]float64, m.targets)
	}
	for i := range m.weights {
		m.weights[i] *= byTarget[i/(len(m.weights)/m.targets)][0].factor
	}
	for t, bias := range m.bias {
		m.bias[t] = bias*byTarget[t][0].factor + byTarget[t][0].offset
	}
	return true
}

// absorbInScaling works on (x - mean) / deviation, which is 0 for a deviation of 0.
func absorbInScaling(s *samples.Scaling, functions []affine) bool {
	for i, f := range functions {
		if f.factor < 0 || f.offset != 0 && (f.factor == 0 || s.Deviation[i] == 0) {
			return false
		}
	}
	for i, f := range functions {
		deviation := 0.0
		if f.factor != 0 {
			deviation = float64(s.Deviation[i]) / f.factor
		}
		s.Mean[i], s.Deviation[i] = float32(float64(s.Mean[i])-f.offset*deviation), float32(deviation)
	}
	return true
}

// maxNesting bounds branches within branches.
const maxNesting = 32

// chain builds the layers that lead from the result of one stage to that of another.
func (im *importer) chain(first, last *stage, nesting int) (chain []layers.Layer, err error) {
	var stages []*stage
	for st := last; st != first; st = st.fork {
		stages = append(stages, st)
	}
	for _, st := range slices.Backward(stages) {
		if st.built || nesting > maxNesting {
			return nil, fmt.Errorf("the result of %s goes into branches that cross, want branches that part and meet in a nested way", st.origin)
		}
		st.built = true
		im.counts[st.kind]++
		var l layers.Layer
		if name := fmt.Sprint(st.kind, im.counts[st.kind]); st.build == nil {
			l, err = im.branches(st, name, nesting)
		} else if l, err = st.build(im.rename(st, name)); err != nil {
			err = fmt.Errorf("%s: %w", st.origin, err)
		}
		if chain = append(chain, l); err != nil {
			return nil, err
		}
	}
	return chain, nil
}

// rename calls a last feed-forward layer what Coppice's own models do.
func (im *importer) rename(st *stage, name string) string {
	if st == im.last && st.kind == "hidden" {
		return "output"
	}
	return name
}

func (im *importer) branches(st *stage, name string, nesting int) (layers.Layer, error) {
	var branches []layers.Layer
	for i, end := range st.inputs {
		chain, err := im.chain(st.fork, end, nesting+1)
		if err != nil {
			return nil, err
		}
		var branch layers.Layer
		if own := fmt.Sprint(name, "-branch", i+1); chain == nil {
			branch, err = layers.NewFunction(own, end.width, layers.Linear)
		} else {
			branch, err = layers.NewSequence(own, chain...)
		}
		if branches = append(branches, branch); err != nil {
			return nil, err
		}
	}
	if st.kind == "sum" {
		return layers.NewSum(name, branches...)
	}
	return layers.NewJoin(name, branches...)
}
