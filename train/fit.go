package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/checkpoint"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers"
)

// Fit trains a network on data.Train or data.Source, and at the end scores it on data.Test. A run
// that ends without an error may still have learned nothing: see the result's Warnings.
//
// If the context is canceled, Fit finishes the step, writes the checkpoint and
// returns the context's error. After any other error the last checkpoint stays
// as it was. The result then has the epochs that were finished.
func Fit(ctx context.Context, net *layers.Network, data samples.Data, config Config) (Result, error) {
	if err := checkRun(net, data, config); err != nil {
		return Result{}, err
	}
	saved, err := checkpoint.Open(config.Checkpoint, config.Resume)
	if err != nil {
		return Result{}, err
	}
	s := &State{ctx: ctx, Net: net, Train: data.Train, Validation: data.Validation, tested: data.Test}
	s.wasTrained = net.Info.Shape != nil // which training and importing set
	s.noteAssumptions(data)
	if err := s.prepare(data, config, saved); err != nil {
		return Result{}, err
	}
	defer s.supply.wait()
	defer func(threads int) { net.Threads = threads }(net.Threads)
	net.Threads = config.Threads
	if t := config.Teacher; t != nil && t.Net.Threads != config.Threads {
		defer func(threads int) { t.Net.Threads = threads }(t.Net.Threads)
		t.Net.Threads = config.Threads
	}

	saver, frozen := newSaver(s, saved), frozenEdges(net)
	err = s.run(ctx, saver)
	if err = errors.Join(err, saver.wait()); err == nil {
		err = s.notify(End)
	}
	if err == nil {
		err = s.checkOutcome(ctx)
	}
	result := Result{History: s.History, Recipe: s.recipe, Warnings: s.warnings}
	if data.Test = s.tested; err == nil && data.Test != nil {
		err = s.test(&result, data)
	}
	if err == nil {
		err = s.warnIfWorse(&result)
	}
	if err != nil {
		return result, err
	}
	if lost := frozen - frozenEdges(net); lost > 0 {
		s.note("pruning took %d edges from frozen layers; their other weights are as they were", lost)
	}
	s.review(&result)
	result.Notes = s.notes
	return result, nil
}

func checkRun(net *layers.Network, data samples.Data, config Config) error {
	if net == nil {
		return errors.New("the network is nil")
	}
	if err := config.Check(); err != nil {
		return err
	}
	if data.Source != nil && has[*Ridge](config) {
		return errors.New("a ridge solution needs all samples at once: want data in memory, not a source")
	}
	if err := settleOutputs(net, data.Train); err != nil {
		return err
	}
	if err := checkData(net, data); err != nil {
		return err
	}
	if config.Teacher != nil {
		if err := CheckTeacher(*config.Teacher, net, data); err != nil {
			return err
		}
	}
	return checkAugmentation(config.Augmentation, data.Train.Shape())
}

// prepare settles the recipe, and sets the loop up. A new run has no saved checkpoint.
func (s *State) prepare(data samples.Data, config Config, saved []byte) (err error) {
	if saved == nil {
		err = s.beginRecipe(data, config)
	} else {
		err = s.resumeRecipe(data, config, saved)
	}
	if err != nil {
		return err
	}
	s.loop.Cooldown = config.Optimizer == nil && config.Schedule == nil
	config = s.recipe.complete(config)
	if err := config.Check(); err != nil { // a checkpoint's recipe may be damaged
		return err
	}
	config.BatchSize = max(1, min(config.BatchSize, s.supply.Len()))
	s.config, s.Epochs, s.StepsPerEpoch = config, config.Epochs, (s.supply.Len()+config.BatchSize-1)/config.BatchSize
	if s.Epochs > math.MaxInt/s.StepsPerEpoch {
		return fmt.Errorf("the number of epochs is %d, want at most %d", s.Epochs, math.MaxInt/s.StepsPerEpoch)
	}
	if s.updater, err = NewUpdater(config.Optimizer, s.Net.Params()); err != nil {
		return err
	}
	s.updater.inFit, s.updater.clipNorm, s.throttle = true, config.ClipNorm, parallel.NewThrottle(config.Threads)
	s.chanceLoss = chanceLoss(s.Net, s.Train, lists.Indices(s.Train.Len()))
	s.describeData(data)
	if s.program, err = s.Net.Compile(config.BatchSize, config.Threads, config.Seed); err != nil {
		return err
	}
	return s.takeTeacher(data)
}

// run is the loop. Between any two of its turns, the state can be saved.
func (s *State) run(ctx context.Context, saver *saver) error {
	if err := s.begin(saver); err != nil {
		return err
	}
	for s.Epoch < s.Epochs && !s.Stopped && ctx.Err() == nil {
		var err error
		if s.Step < (s.Epoch+1)*s.StepsPerEpoch {
			err = s.step()
		} else {
			err = s.closeEpoch(ctx)
		}
		if err == nil && saver.due() {
			err = s.save(saver)
		}
		if err != nil {
			return err
		}
	}
	if err := s.save(saver); err != nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("training was interrupted after step %d of %d: %w", s.Step, s.Steps(), ctx.Err())
}

func (s *State) begin(saver *saver) error {
	if resumed, err := saver.resume(); resumed || err != nil {
		return err
	}
	s.updater.Restart()
	if err := s.Net.Calibrate(s.Examine); err != nil {
		return err
	}
	if err := s.scoreStart(); err != nil {
		return err
	}
	if err := s.notify(Start); err != nil {
		return err
	}
	return s.save(saver)
}

func (s *State) step() error {
	start := time.Now()
	b, err := s.batch(0)
	if err != nil && s.ctx.Err() != nil {
		return nil // the loop ends, and a resumed run reads the batch again
	}
	if err != nil {
		return err
	}
	if err := s.notify(BeforeStep); err != nil || s.Stopped {
		return err
	}
	s.readAhead()
	s.program.SetThreads(s.throttle.Threads())
	s.updater.threads = s.throttle.Threads()
	var score layers.Score
	err = s.wrapped(func() (err error) {
		score, err = s.program.Run(b.set, b.rows, s.Step)
		return err
	})
	if err != nil {
		return err
	}
	if s.Step == 0 {
		s.loop.BaseRate, s.loop.FirstLoss = s.baseRate(), score.Loss
	}
	if err := s.checkFinite("the loss", score); err != nil {
		return err
	}
	s.Batch, s.Rate = score, s.loop.BaseRate*s.Pace()
	if err := check.NotNegative("the scheduled rate", s.Rate); err != nil {
		return err
	}
	if err := s.updater.apply(s.Step+1-s.loop.From, s.Rate); err != nil {
		return fmt.Errorf("at step %d: %w", s.Step, err)
	}
	s.Step++
	s.loop.Sum.Loss += score.Loss * float64(len(b.rows))
	s.loop.Sum.Accuracy += score.Accuracy * float64(len(b.rows))
	s.loop.Work += s.meter.count(s.Net, b)
	err = s.notify(AfterStep)
	took := time.Since(start)
	s.throttle.Took(took)
	s.loop.Seconds += took.Seconds()
	return err
}

func (s *State) closeEpoch(ctx context.Context) error {
	start, samples := time.Now(), float64(s.supply.Len())
	epoch := Epoch{
		Number: s.Epoch + 1, Edges: s.Net.Circuit().Size().Edges, Rate: s.Rate, MultiplyAdds: s.loop.Work,
		Train: layers.Score{Loss: s.loop.Sum.Loss / samples, Accuracy: s.loop.Sum.Accuracy / samples},
	}
	if err := s.checkSize("the epoch's loss", epoch.Train.Loss, s.chanceLoss, hopeless); err != nil {
		return err
	}
	if s.Validation != nil {
		score, err := s.Net.Evaluate(ctx, s.Validation)
		if ctx.Err() != nil {
			return nil // the loop ends, and a resumed run validates again
		}
		if err = errors.Join(err, s.checkFinite("the validation loss", score)); err != nil {
			return err
		}
		epoch.Validation = &score
	}
	epoch.Seconds = s.loop.Seconds + time.Since(start).Seconds()
	s.loop.Sum, s.loop.Seconds, s.loop.Work = layers.Score{}, 0, 0
	s.Epoch, s.History = s.Epoch+1, append(s.History, epoch)
	return s.notify(AfterEpoch)
}

// save writes a checkpoint, unless a weight has overflowed.
func (s *State) save(saver *saver) error {
	for _, p := range s.updater.params {
		if i := check.NonFinite(p.Values()); i >= 0 {
			return s.diverged(fmt.Sprintf("%s[%d]", p.Name(), i), float64(p.Values()[i]))
		}
	}
	return saver.save()
}
