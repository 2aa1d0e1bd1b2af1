package layers

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
	"github.com/coppice-ml/coppice/serve"
)

// A predictor takes one tile of a set through a network's graph, on one thread. It applies no rewrites, so it costs
// nothing to take in new weights, as validation must after each epoch.
type predictor struct {
	*feeder
	feed   feed
	loss   tileLoss
	scorer scorer
	spare  []lanes
}

// eachTile shares out the tiles of a set among threads, each with a predictor.
func (n *Network) eachTile(ctx context.Context, set *samples.Set, do func(p *predictor, tile int) error) error {
	b, err := n.build()
	if err != nil {
		return err
	}
	return n.shareTiles(ctx, b, kernel.Tiles(set.Len()), feedOf(b.Graph, set), do)
}

func (n *Network) shareTiles(ctx context.Context, b *built, tiles int, f feed, do func(p *predictor, tile int) error) error {
	f.longest = min(f.longest, plan.ChunkFrames)
	threads := parallel.Threads(n.Threads)
	errs := make([]error, min(tiles, 4*threads))
	parallel.For(threads, len(errs), func(i int) {
		p, err := b.predictor(n.loss, f)
		for t := i * tiles / len(errs); err == nil && t < (i+1)*tiles/len(errs); t++ {
			if err = ctx.Err(); err == nil {
				err = do(p, t)
			}
		}
		if errs[i] = err; err == nil {
			b.predictors.Put(p)
		}
	})
	return cmp.Or(ctx.Err(), cmp.Or(errs...))
}

// predictor returns one that is loaded with the present weights.
func (b *built) predictor(loss Loss, f feed) (*predictor, error) {
	p, _ := b.predictors.Get().(*predictor)
	if p == nil || p.feed != f {
		t := ops.Target{Layout: f.layout, Samples: kernel.Width, Frames: f.longest}
		schedule, err := plan.Compile(b.Graph, plan.Goal{Target: t})
		if err != nil {
			return nil, err
		}
		run, width := &ops.Run{Threads: 1}, b.Outputs[0].Floats(1, t.Frames)
		p = &predictor{feed: f, loss: inTiles(loss), scorer: newScorer(b.Graph, t.Frames, f.tokens), spare: make([]lanes, width)}
		p.feeder = newFeeder(schedule.Bind(run), t, make([]lanes, width))
		if p.loss == nil {
			p.loss = newForeignLoss(loss, run)
		}
	}
	p.Load(1)
	return p, nil
}

// outputs returns the last layer's values.
func (p *predictor) outputs() []lanes { return kernel.AsLanes(p.Out[0].Values()) }

// eachChunk runs a tile of a set. It calls prepare, unless that is nil, before each chunk, and visit after each
// that has outputs.
func (p *predictor) eachChunk(set *samples.Set, tile int, prepare func(), visit func()) error {
	rows := lists.Map(lists.Indices(min(kernel.Width, set.Len()-tile*kernel.Width)), func(k int) int { return tile*kernel.Width + k })
	chunks := p.take(set, rows)
	for chunk := range chunks {
		p.fill(chunk)
		if prepare != nil {
			prepare()
		}
		if err := p.Forward(); err != nil {
			return err
		}
		if p.scorer.everyFrame || chunk == chunks-1 {
			visit()
		}
		p.Carry()
	}
	return p.TakeError()
}

func (p *predictor) measureTile(set *samples.Set, tile int, judge judge, visit func(p *predictor, tile int)) (sum tally, err error) {
	p.scorer.judge = judge
	err = p.eachChunk(set, tile, nil, func() {
		sum = total([]tally{sum, p.scorer.measureTile(p.Run, p.loss, p.spare, p.outputs(), p.targets, 0)})
		visit(p, tile)
	})
	return sum, err
}

// predictTile returns a row of the last layer's values for each sample of a tile of a set, or for each of their
// scored steps or tokens.
func (p *predictor) predictTile(set *samples.Set, tile int, s serve.Signature) ([][]float32, error) {
	targets := p.targets
	p.targets = nil // since the set's need not fit
	defer func() { p.targets = targets }()

	var outputs [kernel.Width][][]float32
	err := p.eachChunk(set, tile, func() { p.center(s) }, func() {
		labels := lists.Map(p.rows, set.TokenLabels)
		for i, frame := range slices.Collect(slices.Chunk(p.outputs(), p.scorer.width)) {
			for lane := range p.Run.Samples {
				hasNoLabel := p.scorer.everyToken && labels[lane][i] == samples.NoLabel
				if hasNoLabel || p.scorer.everyFrame && !p.Run.IsScored(lane, i) {
					continue
				}
				outputs[lane] = append(outputs[lane], lists.Map(frame, func(l lanes) float32 { return l[lane] }))
			}
		}
	})
	return slices.Concat(outputs[:]...), err
}

func (p *predictor) center(s serve.Signature) {
	for frame := range slices.Chunk(p.features(), s.Inputs) {
		s.Center(kernel.Floats(frame), kernel.Width)
	}
}

// predictRows takes up to a tile of them.
func (p *predictor) predictRows(outputs, features []float32, s serve.Signature) error {
	p.Run.Samples = len(features) / s.Inputs
	kernel.Interleave(p.features(), p.Run.Samples, func(k int) []float32 { return features[k*s.Inputs:][:s.Inputs] })
	p.center(s)
	err := p.Forward()
	kernel.Deinterleave(outputs, p.outputs())
	return err
}
