package pruning

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/checkpoint"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A SolverConfig says how a [Solver] trains.
type SolverConfig struct {
	// Pruner may be nil, for a wiring that stays.
	Pruner *Pruner
	// Optimizer takes the steps, as in train.Fit. It is Adam by default.
	Optimizer train.Optimizer
	// Epochs and StepsPerEpoch give the length of the run, which a pruner's schedule needs.
	Epochs, StepsPerEpoch int
	Seed                  uint64
}

// A Solver is the gorgonia.Solver for a graph of your own that has sparse layers. It prunes and regrows
// their edges while the graph and its machine stay as they are, and keeps the moments with their edges.
type Solver struct {
	config  SolverConfig
	model   *layers.Model
	updater *train.Updater
	state   solverState
}

type solverState struct {
	Step     int                 `json:"step"`
	From     int                 `json:"from"` // the step at which the optimizer last restarted
	Pruner   []byte              `json:"pruner,omitempty"`
	Settings checkpoint.Settings `json:"settings"`
}

// NewSolver returns a solver for a model, without moments.
func NewSolver(model *layers.Model, config SolverConfig) (*Solver, error) {
	if model == nil {
		return nil, errors.New("the model is nil")
	}
	if config.Pruner != nil && min(config.Epochs, config.StepsPerEpoch) < 1 {
		return nil, fmt.Errorf("there are %d epochs of %d steps, want at least 1 of each", config.Epochs, config.StepsPerEpoch)
	}
	if config.Optimizer == nil {
		config.Optimizer = &train.Adam{}
	}
	updater, err := train.NewUpdater(config.Optimizer, model.Params())
	if err == nil && config.Pruner != nil {
		err = config.Pruner.beginOutsideFit(model.Circuit())
	}
	if err != nil {
		return nil, err
	}
	updater.Restart()
	return &Solver{config: config, model: model, updater: updater}, nil
}

// Steps returns the number of steps that have been taken.
func (s *Solver) Steps() int { return s.state.Step }

// Step implements gorgonia.Solver; call it after each run of the machine, with the model's Learnables or nil.
// It carries out the strategy's plan if one is due, and updates all parameters of the model that train.
func (s *Solver) Step(nodes []gorgonia.ValueGrad) error {
	if known := s.model.Learnables(); nodes != nil && !sameNodes(nodes, known) {
		return fmt.Errorf("the %d nodes are not the model's %d Learnables: want each node that trains in layers.NewModel, and the others frozen",
			len(nodes), len(known))
	}
	if err := s.act(false); err != nil {
		return err
	}
	if err := s.model.TakeGradients(); err != nil {
		return err
	}
	pruner := cmp.Or(s.config.Pruner, new(Pruner))
	pruner.remember(s.model)
	if err := s.updater.Step(s.state.Step + 1 - s.state.From); err != nil {
		return err
	}
	s.state.Step++
	if err := pruner.observe(s.model); err != nil {
		return err
	}
	return s.act(true)
}

func sameNodes(given []gorgonia.ValueGrad, known gorgonia.Nodes) bool {
	return len(given) == len(known) &&
		!slices.ContainsFunc(known, func(n *gorgonia.Node) bool { return !slices.Contains(given, gorgonia.ValueGrad(n)) })
}

// act asks the strategy before each step of the run, and after the last.
func (s *Solver) act(afterStep bool) error {
	clock := Clock{s.state.Step, s.config.Epochs * s.config.StepsPerEpoch, s.config.StepsPerEpoch}
	if s.config.Pruner == nil || clock.Step > clock.Steps || afterStep != clock.Done() {
		return nil
	}
	h := &layerHost{model: s.model, examine: func(int) graph.Batch { return s.model.Batch() }, onRestart: func(int) {
		s.updater.Restart()
		s.state.From = s.state.Step
	}}
	_, err := s.config.Pruner.act(h, clock, func() *rand.Rand { return seed.Stream(s.config.Seed, "pruning", clock.Step) })
	return err
}

const solverNote = "solver"

func (s *Solver) settings() checkpoint.Settings {
	return checkpoint.Settings{
		"optimizer": s.updater.String(), "number of steps in an epoch": fmt.Sprint(s.config.StepsPerEpoch), "seed": fmt.Sprint(s.config.Seed),
	}
}

// Save writes a checkpoint: the model's file with the moments, the step and the pruner's state.
func (s *Solver) Save(path string) (err error) {
	state := s.state
	state.Settings = s.settings()
	if s.config.Pruner != nil {
		state.Pruner, err = s.config.Pruner.MarshalBinary()
	}
	note, noteErr := json.Marshal(state)
	content, modelErr := s.model.Snapshot(map[string][]byte{solverNote: note})
	if err = cmp.Or(err, noteErr, modelErr, s.updater.Resumable()); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return files.Replace(path, content)
}

// Load sets the solver and its model to a checkpoint.
func (s *Solver) Load(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := s.model.Restore(content, s.accept); err != nil {
		return fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return nil
}

func (s *Solver) accept(notes map[string][]byte) error {
	var state solverState
	if err := json.Unmarshal(notes[solverNote], &state); err != nil {
		return errors.New("the file has no training state, want one from Solver.Save")
	}
	if err := s.settings().Check(state.Settings); err != nil {
		return err
	}
	if (state.Pruner == nil) != (s.config.Pruner == nil) {
		return errors.New("one of the saved run and this one has a pruner, want both or neither")
	}
	if state.Pruner != nil {
		if err := s.config.Pruner.UnmarshalBinary(state.Pruner); err != nil {
			return err
		}
	}
	s.state = state
	return nil
}
