package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/evo/wiring"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A WiringSpec asks for a wiring that is evolved to learn well. Its fields are the flags of coppice evolve wiring.
type WiringSpec struct {
	// Training says what is learned, by which model, and with how many edges.
	Training                             Spec
	Generations, Population, TrialEpochs int
	Move                                 float64
	// Trials, if not empty, names a file that keeps the results of the short trainings. A run that finds it does not repeat those.
	Trials string
}

func (s *WiringSpec) ownSettings() setting.List {
	const share = 10
	return setting.List{
		setting.Of(&s.Generations, "generations", "rounds of short trainings").Positive().ByDefault(wiring.DefaultGenerations),
		setting.Of(&s.Population, "population", "wirings in each").Positive().ByDefault(wiring.DefaultPopulation),
		setting.Of(&s.Move, "move", "the share of its parent's edges that a child has elsewhere").
			Positive().Probability().ByDefault(wiring.DefaultMove),
		setting.Of(&s.TrialEpochs, "trial-epochs", "the length of a short training").Positive().
			Chosen("a tenth of --epochs", func() any { return max(1, s.Training.Epochs/share) }),
	}
}

// Settings returns the declarations of the spec's fields, with those of training that apply.
func (s *WiringSpec) Settings(c Catalog) setting.List {
	training := s.Training.Settings(c)
	names := strings.Fields("data target ignore classification regression test validation limit " +
		"model activation edges mean-degree density spread epochs batch optimizer rate seed")
	return append(lists.Map(names, training.Find), s.ownSettings()...)
}

// A WiringResult compares three wirings of one size, each trained in full from new weights.
type WiringResult struct {
	Edges int `json:"edges"`
	// Trials counts the short trainings of evolution. The random search has as many.
	Trials int `json:"trials"`
	// Evolved is the fittest, BestRandom that of a random search, and Random the one that training would draw.
	Evolved    TrainedWiring `json:"evolved"`
	BestRandom TrainedWiring `json:"best_random"`
	Random     TrainedWiring `json:"random"`
	// History has the highest fitness after each generation.
	History []float64 `json:"history"`
	Seconds float64   `json:"seconds"`
	Remarks
	Recipe Spec `json:"recipe"`
}

// A TrainedWiring is one of those. Its fitness is the validation accuracy after a short training or, for amounts, minus the loss.
type TrainedWiring struct {
	Fitness      float64         `json:"fitness"`
	TestAccuracy *float64        `json:"test_accuracy"`
	TestLoss     float64         `json:"test_loss"`
	Network      *layers.Network `json:"-"`
}

type wiringSearch struct {
	*resolver
	trialEpochs int
}

// EvolveWiring evolves a wiring and trains it, beside random ones. If progress is not nil, it hears of the short trainings.
func (c Catalog) EvolveWiring(ctx context.Context, spec WiringSpec, options Options, progress func(done, trials int)) (r WiringResult, err error) {
	start := time.Now()
	s, err := c.newWiringSearch(ctx, &spec, options)
	if err != nil {
		return r, err
	}
	log, err := s.openLog(spec.Trials)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, log.save()) }()
	r.Trials, r.Recipe, r.Notes = spec.Generations*spec.Population, *s.Spec, s.notes.lines
	config, before := wiring.Config{
		Draw: s.draw, Fitness: log.remembering(s.fitness), Generations: spec.Generations, Population: spec.Population, Move: spec.Move,
		Seed: s.Seed, Threads: options.Threads,
	}, 0
	if progress != nil {
		config.OnScored = func(done int, _ float64) { progress(before+done, 2*r.Trials) }
	}
	evolved, err := wiring.Evolve(ctx, config)
	if err != nil {
		return r, err
	}
	config.Generations, config.Population, before = 1, r.Trials, r.Trials
	searched, err := wiring.Evolve(ctx, config)
	if err != nil {
		return r, err
	}
	random, err := s.draw(s.Seed)
	if err != nil {
		return r, err
	}
	nets := []*layers.Network{evolved.Best, searched.Best, random}
	for i, trained := range []*TrainedWiring{&r.Evolved, &r.BestRandom, &r.Random} {
		if *trained, err = s.trainInFull(nets[i]); err != nil {
			return r, err
		}
	}
	r.Edges, r.History, r.Seconds = random.Circuit().Size().Edges, evolved.History, time.Since(start).Seconds()
	return r, nil
}

func (c Catalog) newWiringSearch(ctx context.Context, spec *WiringSpec, options Options) (s wiringSearch, err error) {
	const heldOut = 0.1
	if !spec.Training.Settings(c).Find("validation").Given() {
		spec.Training.Validation = heldOut
	} else if spec.Training.Validation == 0 {
		return s, check.Usagef("--validation is 0, want a share above that to measure the fitness on")
	}
	s.resolver = c.newResolver(ctx, spec.Training, options)
	if err := s.settings().Resolve(setting.RefuseUnused); err != nil {
		return s, err
	}
	s.TuneDecay = false
	spec.Training = *s.Spec
	if err := spec.ownSettings().Resolve(setting.RefuseUnused); err != nil {
		return s, err
	}
	s.trialEpochs = spec.TrialEpochs
	s.notes.say("recipe: %v", slices.Concat(s.settings(), spec.ownSettings()))
	one, err := s.draw(0)
	if err != nil {
		return s, err
	}
	other, err := s.draw(1)
	if err == nil && slices.EqualFunc(one.Synapses(), other.Synapses(), func(a, b *layers.Synapses) bool { return a.Wiring().Equal(b.Wiring()) }) {
		err = check.Usagef("%s has one fixed wiring, want a random one: an MLP with --edges, --density or --mean-degree", s.Model)
	}
	return s, err
}

func (s wiringSearch) openLog(path string) (*trialLog, error) {
	d := s.data
	setting := fingerprintOf(fmt.Sprint(s.settings()), s.trialEpochs, d.Train.Fingerprint(), cmp.Or(d.Validation, d.Train).Fingerprint())
	log, err := openTrialLog(path, setting)
	if err == nil && len(log.fitness) > 0 {
		s.notes.add("%s has %d short trainings; those of this recipe and data are not repeated", path, len(log.fitness))
	}
	return log, err
}

func (s wiringSearch) draw(seed uint64) (*layers.Network, error) {
	quiet, spec := *s.resolver, *s.Spec
	quiet.Spec, quiet.notes, spec.Seed, spec.AllowDisconnected = &spec, new(notebook), seed, true
	return quiet.network()
}

// fitness trains briefly, without the test set.
func (s wiringSearch) fitness(ctx context.Context, net *layers.Network) (float64, error) {
	spec, data := *s.Spec, s.data
	spec.Epochs, spec.Patience, data.Test = s.trialEpochs, 0, nil
	config, err := s.catalog.config(spec)
	if err != nil {
		return 0, err
	}
	config.Threads = 1
	result, err := train.Fit(ctx, net, data, config)
	if err != nil {
		return 0, err
	}
	score := result.History[len(result.History)-1].Validation
	switch {
	case score == nil:
		return 0, fmt.Errorf("%s has too few samples for a validation set, which the fitness needs", data.Name)
	case data.Train.Classes() == nil:
		return -score.Loss, nil
	}
	return score.Accuracy, nil
}

// trainInFull starts from new weights, so that only the wiring counts.
func (s wiringSearch) trainInFull(net *layers.Network) (t TrainedWiring, err error) {
	file, err := net.MarshalBinary()
	if err != nil {
		return t, err
	}
	if t.Fitness, err = s.fitness(s.ctx, net); err != nil {
		return t, err
	}
	if t.Network, err = layers.Unmarshal(file); err != nil {
		return t, err
	}
	config, err := s.catalog.config(*s.Spec)
	if err = cmp.Or(err, t.Network.Initialize(nil, graph.Budget{}, s.Seed)); err != nil {
		return t, err
	}
	config.Threads = s.options.Threads
	result, err := train.Fit(s.ctx, t.Network, s.data, config)
	if err != nil {
		return t, err
	}
	if t.TestLoss = result.Test.Loss; s.data.Train.Classes() != nil {
		t.TestAccuracy = &result.Test.Accuracy
	}
	return t, nil
}
