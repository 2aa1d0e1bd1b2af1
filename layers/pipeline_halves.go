package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// halvesUpTo is the number of edges up to which a second copy of their gradient costs less than threads meeting at each layer.
const halvesUpTo = 1 << 17

// inHalves returns a feed-forward network as one op, if its samples have no effect on each other.
func inHalves(l Layer) (_ piped, ok bool) {
	steps := stepsOf(l)
	return piped{Layer: l, halves: true}, len(steps) > 1 && !slices.ContainsFunc(steps, func(st step) bool {
		switch st.Layer.(type) {
		case *Sparse, sparseEntry, *Relay, *Function, *Dropout, *Scale, *Select, *Group:
			return false
		}
		return true
	})
}

// A halved pipeline takes each half of a batch through all layers on its own, while the network is small and sparse. A
// layer then takes a few microseconds, and it costs about as much for two cores to meet.
type halved struct {
	*pipeline // for the whole batch, which is what plug-ins examine
	layer     Layer
	split     bool // the last batch
	halves    [2]*half
}

type half struct {
	*pipeline
	first int // of its tiles
	scope scope
	back  reversePass
	grads [][]float32 // of the second half; the first has those of the whole
}

func (p *halved) load(s *scope) {
	edges, dense := 0, false
	for _, st := range p.stages {
		for _, own := range st.params {
			if own.synapses != nil {
				edges, dense = edges+len(own.values), dense || own.synapses.matrix.Dense() && len(own.values) > halvesUpTo/16
			}
		}
	}
	if p.split = p.tiles > 1 && !s.examining && !dense && edges <= halvesUpTo; !p.split {
		p.pipeline.load(s)
	}
}

// each calls do for both halves in parallel, after their scopes have followed that of the batch.
func (p *halved) each(s *scope, do func(h *half)) {
	parallel.For(s.threads, len(p.halves), func(i int) {
		if p.halves[i] == nil {
			first, end := parallel.Cut{Index: i, Of: len(p.halves)}.Range(p.tiles)
			p.halves[i] = &half{pipeline: newPipeline(p.layer, end-first, 0, true), first: first}
		}
		h := p.halves[i]
		from, to := min(h.first*kernel.Width, s.samples), min((h.first+h.tiles)*kernel.Width, s.samples)
		h.scope, h.fixedInput = *s, p.fixedInput
		h.scope.threads, h.scope.samples, h.scope.firstTile = max(1, s.threads/len(p.halves)), to-from, h.first
		if s.rows != nil {
			h.scope.rows = s.rows[from:to]
		}
		do(h)
	})
}

func (p *halved) of(h *half, batch []lanes) []lanes {
	width := len(batch) / p.tiles
	return batch[h.first*width:][:h.tiles*width]
}

func (p *halved) forward(s *scope, y, x []lanes) {
	if !p.split {
		p.pipeline.forward(s, y, x)
		return
	}
	p.each(s, func(h *half) {
		h.load(&h.scope)
		h.forward(&h.scope, p.of(h, y), p.of(h, x))
	})
}

type halvedReverse struct {
	*halved
	whole reversePass
}

func (p *halved) reverse() reversePass { return &halvedReverse{p, p.pipeline.reverse()} }

func (r *halvedReverse) backward(s *scope, grads [][]float32, dy, y, x []lanes) {
	if !r.split {
		r.whole.backward(s, grads, dy, y, x)
		return
	}
	r.each(s, func(h *half) {
		if h.back == nil {
			h.back, h.grads = h.reverse(), make([][]float32, len(grads))
		}
		for i, grad := range grads {
			if h.first == 0 {
				h.grads[i] = grad
			} else if len(h.grads[i]) != len(grad) {
				h.grads[i] = make([]float32, len(grad))
			}
		}
		h.back.backward(&h.scope, h.grads, r.of(h, dy), nil, nil)
	})
	parallel.For(s.threads, min(s.threads, mostAdders), func(i int) {
		c := parallel.Cut{Index: i, Of: min(s.threads, mostAdders)}
		for k, grad := range grads {
			kernel.Add(parallel.Slice(grad, c), parallel.Slice(grad, c), parallel.Slice(r.halves[1].grads[k], c))
		}
	})
}

// mostAdders is the number of threads that adding up two small gradients is worth.
const mostAdders = 4

func (r *halvedReverse) inputs(s *scope, dx []lanes) {
	if !r.split {
		r.whole.inputs(s, dx)
		return
	}
	r.each(s, func(h *half) { h.back.inputs(&h.scope, r.of(h, dx)) })
}
