package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/seed"
)

// This file decides which samples each step gets, and reads them.

// A batch is some rows of a set.
type batch struct {
	set  *samples.Set
	rows []int
}

// A supply has the samples that a run trains on. They go by their places, from 0.
type supply interface {
	Len() int
	// take returns the samples at some places, as a step sees them.
	take(ctx context.Context, places []int, step, epoch int) (batch, error)
	// expect says what the next step will take.
	expect(ctx context.Context, places []int, step int)
	// wait returns when nothing is being read.
	wait()
}

// inMemory is the supply of a set, whose batches need no copy.
type inMemory struct {
	*samples.Set
	config Config

	varied *samples.Set // with the augmentation of that epoch
	epoch  int
}

func (m *inMemory) take(_ context.Context, places []int, _, epoch int) (batch, error) {
	if m.varied == nil || epoch != m.epoch {
		m.varied, m.epoch = m.Augmented(m.config.Augmentation, m.config.Seed, epoch), epoch
	}
	return batch{m.varied, places}, nil
}

func (*inMemory) expect(context.Context, []int, int) {}
func (*inMemory) wait()                              {}

// fromSource is the supply of some samples of a source. It reads one batch while another trains.
type fromSource struct {
	source  samples.Source
	length  int // of the source, at the start
	numbers []int
	preview *samples.Set
	config  Config
	// accepts checks each set.
	accepts func(*samples.Set) error

	last *reading
}

// A reading is a batch that may still be on its way.
type reading struct {
	places []int
	step   int
	done   chan struct{}
	set    *samples.Set
	err    error
}

func (f *fromSource) Len() int { return len(f.numbers) }

// read returns some samples of the source by their numbers. Their chance follows the run's seed, a purpose and a step.
func (f *fromSource) read(ctx context.Context, numbers []int, purpose string, step int) (*samples.Set, error) {
	if n := f.source.Len(); n != f.length {
		return nil, fmt.Errorf("the source now has %d samples, want the %d that the run began with", n, f.length)
	}
	return samples.ReadFrom(ctx, f.source, numbers, seed.Stream(f.config.Seed, "source/"+purpose, step), f.preview)
}

func (f *fromSource) expect(ctx context.Context, places []int, step int) {
	if f.last != nil && f.last.step == step && slices.Equal(f.last.places, places) {
		return
	}
	f.wait()
	r := &reading{places: places, step: step, done: make(chan struct{})}
	f.last = r
	go func() {
		defer close(r.done)
		r.set, r.err = f.read(ctx, lists.Pick(f.numbers, places), "batch", step)
	}()
}

func (f *fromSource) take(ctx context.Context, places []int, step, epoch int) (batch, error) {
	f.expect(ctx, places, step)
	f.wait()
	set, err := f.last.set, f.last.err
	if err == nil {
		err = f.accepts(set)
	}
	if err != nil {
		return batch{}, fmt.Errorf("at step %d: %w", step, err)
	}
	return batch{set.Augmented(f.config.Augmentation, f.config.Seed, epoch, places...), lists.Indices(set.Len())}, nil
}

func (f *fromSource) wait() {
	if f.last != nil {
		<-f.last.done
	}
}

// divide gives the run its samples: those of the data that some splits leave. It reads the others for validation.
func (s *State) divide(data samples.Data, splits []samples.Split, c Config) (err error) {
	const bytesToShuffle = 40 // for each sample
	if err := memory.Check("the order of the samples", bytesToShuffle*float64(data.Len())); err != nil {
		return err
	}
	rest, held := samples.Divide(data.Len(), splits)
	if len(rest) == 0 {
		return fmt.Errorf("validation: cannot hold out a share of %v of %d samples: want a share that leaves some",
			splits[len(splits)-1].Share, data.Len())
	}
	if data.Source == nil {
		if splits != nil {
			s.Train, s.Validation = data.Train.SplitBy(splits)
		}
		s.Train, s.Validation = data.Schema.Evened(s.Net.RelativeChannels(), s.Train, s.Validation)
		s.supply = &inMemory{Set: s.Train, config: c}
		return nil
	}
	f := &fromSource{source: data.Source, length: data.Len(), numbers: rest, preview: data.Train, config: c, accepts: s.Net.Accepts}
	s.supply = f
	some := seed.Sample(len(rest), min(len(rest), data.Train.PreviewLen()), seed.Stream(c.Seed, "preview"))
	if s.Train, err = f.read(s.ctx, lists.Pick(rest, some), "preview", 0); err != nil || len(held) == 0 {
		return err
	}
	s.Validation, err = f.read(s.ctx, held, "validation", 0)
	return err
}

// places returns those of the samples of a step, and the rest of its epoch's order after them.
func (s *State) places(step int) (own, later []int) {
	if epoch := step / s.StepsPerEpoch; s.order == nil || epoch != s.orderEpoch {
		s.order, s.orderEpoch = seed.Stream(s.config.Seed, "order", epoch).Perm(s.supply.Len()), epoch
	}
	first := step % s.StepsPerEpoch * s.config.BatchSize
	end := min(first+s.config.BatchSize, len(s.order))
	return s.order[first:end], s.order[end:]
}

// batch returns the next n samples or, for 0, those of the coming step.
func (s *State) batch(n int) (batch, error) {
	places, later := s.places(s.Step)
	if n > 0 {
		places = slices.Concat(places, later[:min(n, len(later))], s.order[:n])[:n]
	}
	return s.supply.take(s.ctx, places, s.Step, s.Step/s.StepsPerEpoch)
}

// readAhead lets the supply begin with the batch after the coming one, within an epoch.
func (s *State) readAhead() {
	if next := s.Step + 1; next%s.StepsPerEpoch != 0 {
		places, _ := s.places(next)
		s.supply.expect(s.ctx, places, next)
	}
}
