package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

// The initializers that start from an earlier run.
const (
	ticket       = "winning-ticket"
	implantation = "structure-implantation"
)

func initializers() Choice[initializer.Initializer] {
	c := Choice[initializer.Initializer]{
		"uniform": reading(methodDefaults{"strength": 0.05}, func(s Spec) (initializer.Initializer, error) {
			return initializer.Uniform{Limit: s.Strength}, nil
		}),
		"lightning": reading(methodDefaults{"strength": nil, "init-degree": nil}, func(s Spec) (initializer.Initializer, error) {
			paths := s.own.Int("paths", 0, method.AtLeast(0), "the most paths that are drawn; 0 is as many as the budget takes")
			return initializer.Lightning{Strength: s.Strength, Budget: s.initBudget(), Paths: paths}, nil
		}),
		ticket: reading(methodDefaults{"from": nil, "rewind": 0, "init-degree": nil}, func(s Spec) (initializer.Initializer, error) {
			trained, err := s.parent()
			if err != nil {
				return nil, err
			}
			rewound, err := s.rewound()
			if err != nil {
				return nil, err
			}
			return initializer.WinningTicket{Trained: trained, Rewound: rewound.Circuit(), Budget: s.initBudget()}, nil
		}),
		implantation: reading(methodDefaults{"from": nil, "strength": nil, "init-degree": nil}, func(s Spec) (initializer.Initializer, error) {
			noise := s.own.Float("noise", 0.1, method.Above(0), "the deviation of the noise, over the weights' magnitude")
			trained, err := s.parent()
			return initializer.Implantation{Trained: trained, Strength: s.Strength, Noise: noise, Budget: s.initBudget()}, err
		}),
	}
	for name, maker := range initializer.Methods() {
		c.Define(name, maker)
	}
	return c
}

var lotteries = map[string]pruning.Control{"lottery": "", "lottery-new-weights": pruning.NewWeights, "lottery-shuffled": pruning.ShuffledWiring}

func strategies() Choice[pruning.Strategy] {
	c := Choice[pruning.Strategy]{}
	for name, maker := range pruning.Methods() {
		c.Define(name, maker)
	}
	for name, control := range lotteries {
		c[name] = reading(methodDefaults{"rounds": 5, "rewind": 0}, func(s Spec) (pruning.Strategy, error) {
			if s.Init == ticket { // --rewind is the ticket's
				s.Rewind = ""
			}
			epoch, err := s.rewindEpoch()
			return pruning.Lottery{Rounds: s.Rounds, Rewind: epoch, Control: control}, err
		})
	}
	return c
}

// NeedsParent reports whether the spec's initializer wants an earlier run, and none is named.
func (s Spec) NeedsParent() bool {
	return s.From == "" && (strings.EqualFold(s.Init, ticket) || strings.EqualFold(s.Init, implantation))
}

// Parent returns the usual earlier run for a spec: the same without pruning or
// disturbance, from standard weights, with all the edges that its model starts with.
func (s Spec) Parent() Spec {
	p := s
	settings := p.Settings(Catalog{})
	for _, name := range strings.Fields("init strength init-degree rewind edges multiply-adds mean-degree density spread " +
		"prune rounds block teacher allow-disconnected compact folds freeze disturb noise") {
		settings.Find(name).Unset()
	}
	p.MethodSettings = setting.JoinAssignments(lists.Filter(s.assignments(), func(a setting.Assignment) bool {
		return strings.EqualFold(a.Method, s.Optimizer) || strings.EqualFold(a.Method, s.Schedule)
	}))
	if model, err := models.Find(strings.ToLower(cmp.Or(s.Model, defaultModel))); (err != nil || model.FeedForward) && s.Graph == "" {
		p.Density = 1
	}
	epoch, _ := strconv.Atoi(s.Rewind) // 0 for any other text
	p.KeepEpochs = epoch > 0
	return p
}

func (s Spec) initBudget() graph.Budget {
	if s.InitDegree == 0 {
		return graph.Budget{}
	}
	return graph.MeanDegree(s.InitDegree)
}

func (s Spec) parent() (*graph.Circuit, error) {
	if s.From == "" {
		return nil, check.Usagef("--init %s needs --from, the folder of an earlier run", s.Init)
	}
	net, err := LoadModel(s.From)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	return net.Circuit(), nil
}

func (s Spec) rewindEpoch() (int, error) {
	epoch, err := strconv.Atoi(cmp.Or(s.Rewind, "0"))
	if err != nil || epoch < 0 {
		return 0, check.Usagef("--rewind is %q, want a number of epochs or, for a winning ticket, last", s.Rewind)
	}
	return epoch, nil
}

// rewound returns the earlier run's network at the epoch that the spec asks for.
func (s Spec) rewound() (*layers.Network, error) {
	if s.Rewind == "last" {
		return LoadModel(s.From)
	}
	epoch, err := s.rewindEpoch()
	if err != nil {
		return nil, err
	}
	dir := s.From
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
		if filepath.Base(s.From) != runs.ModelFile {
			return nil, check.Usagef("--from %s is a single file, with nothing to rewind to: want a run folder, or --rewind last", s.From)
		}
	}
	net, err := layers.Load(filepath.Join(dir, runs.EpochFile(epoch)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--rewind: %s has no %s: train that run with --keep-epochs, or rewind to 0 or last", dir, runs.EpochFile(epoch))
	}
	return net, err
}
