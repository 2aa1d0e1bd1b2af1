package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/layers"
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
		"uniform": func(s Spec) (initializer.Initializer, error) { return initializer.Uniform{Limit: s.Strength}, nil },
		"lightning": func(s Spec) (initializer.Initializer, error) {
			return initializer.Lightning{Strength: s.Strength, Budget: s.initBudget()}, nil
		},
		ticket: func(s Spec) (initializer.Initializer, error) {
			trained, err := s.parent()
			if err != nil {
				return nil, err
			}
			rewound, err := s.rewound(trained)
			return initializer.WinningTicket{Trained: trained, Rewound: rewound, Budget: s.initBudget()}, err
		},
		implantation: func(s Spec) (initializer.Initializer, error) {
			trained, err := s.parent()
			return initializer.Implantation{Trained: trained, Strength: s.Strength, Budget: s.initBudget()}, err
		},
	}
	c.Add("standard", initializer.Standard{})
	c.Add("glorot", initializer.Glorot{})
	c.Add("he", initializer.He{})
	c.Add("irnn", initializer.IRNN{})
	c.Add("dense-diversity", initializer.DenseDiversity())
	c.Add("sparse-diversity", initializer.SparseDiversity())
	return c
}

var lotteries = map[string]pruning.Control{"lottery": "", "lottery-new-weights": pruning.NewWeights, "lottery-shuffled": pruning.ShuffledWiring}

func strategies() Choice[pruning.Strategy] {
	c := Choice[pruning.Strategy]{}
	for name, strategy := range map[string]pruning.Strategy{
		"iterative": pruning.Iterative{}, "bio": pruning.Bio{}, "one-shot": pruning.OneShot(), "gradual": pruning.Gradual(),
		"random": pruning.Random(), "snip": pruning.SNIP(), "synflow": pruning.SynFlow(), "set": pruning.SET(), "rigl": pruning.RigL(),
		"neurons": pruning.Neurons{},
	} {
		c.Add(name, strategy)
	}
	for name, control := range lotteries {
		c[name] = func(s Spec) (pruning.Strategy, error) {
			if s.Init == ticket { // --rewind is the ticket's
				s.Rewind = ""
			}
			epoch, err := s.rewindEpoch()
			return pruning.Lottery{Rounds: s.Rounds, Rewind: epoch, Control: control}, err
		}
	}
	return c
}

// Unused returns the flags that the spec's built-in initializer and strategy
// would ignore. A plug-in may read any of them.
func (s Spec) Unused() (flags []string) {
	s.Init, s.Prune = strings.ToLower(cmp.Or(s.Init, "standard")), strings.TrimSuffix(strings.ToLower(s.Prune), "none")
	_, builtinInit := initializers()[s.Init]
	_, builtinStrategy := strategies()[s.Prune]
	_, lottery := lotteries[s.Prune]
	if !builtinInit || !builtinStrategy && s.Prune != "" {
		return nil
	}
	initIs := func(names ...string) bool { return slices.Contains(names, s.Init) }
	for flag, ignored := range map[string]bool{
		"from":        s.From != "" && !initIs(ticket, implantation),
		"rewind":      s.Rewind != "" && !initIs(ticket) && !lottery,
		"strength":    s.Strength != 0 && !initIs("lightning", "uniform", implantation),
		"init-degree": s.InitDegree != 0 && !initIs("lightning", ticket, implantation),
		"rounds":      s.Rounds != 0 && !lottery,
	} {
		if ignored {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

func (s Spec) checkUnused() error {
	if flags := s.Unused(); len(flags) > 0 {
		return fmt.Errorf("--%s does not apply to --init %s and --prune %s", flags[0], s.Init, cmp.Or(s.Prune, "none"))
	}
	return nil
}

// NeedsParent reports whether the spec's initializer wants an earlier run, and none is named.
func (s Spec) NeedsParent() bool {
	return s.From == "" && (strings.EqualFold(s.Init, ticket) || strings.EqualFold(s.Init, implantation))
}

// Parent returns the usual earlier run for a spec: the same without pruning or
// disturbance, from standard weights, with all the edges that its model starts with.
func (s Spec) Parent() Spec {
	p := s
	p.Init, p.Strength, p.InitDegree, p.Rewind, p.Budget, p.Spread = "", 0, 0, "", Budget{}, ""
	p.Prune, p.Rounds, p.AllowDisconnected, p.Compact, p.Freeze, p.Disturb, p.Noise = "", 0, false, false, "", "", 0
	if model, err := models.Find(strings.ToLower(cmp.Or(s.Model, defaultModel))); err == nil && model.FeedForward && s.Graph == "" {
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
		return nil, invalid(fmt.Errorf("--init %s needs --from, the folder of an earlier run", s.Init))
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
		return 0, invalid(fmt.Errorf("--rewind is %q, want a number of epochs or, for a winning ticket, last", s.Rewind))
	}
	return epoch, nil
}

// rewound returns the earlier run's network at the epoch that the spec asks for.
func (s Spec) rewound(trained *graph.Circuit) (*graph.Circuit, error) {
	if s.Rewind == "last" {
		return trained, nil
	}
	epoch, err := s.rewindEpoch()
	if err != nil {
		return nil, err
	}
	dir := s.From
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
		if filepath.Base(s.From) != ModelFile {
			return nil, invalid(fmt.Errorf("--from %s is a single file, with nothing to rewind to: want a run folder, or --rewind last", s.From))
		}
	}
	net, err := layers.Load(filepath.Join(dir, EpochFile(epoch)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--rewind: %s has no %s: train that run with --keep-epochs, or rewind to 0 or last", dir, EpochFile(epoch))
	} else if err != nil {
		return nil, err
	}
	return net.Circuit(), nil
}

// ParseSpread returns the spread that a value of --spread names, which is nil for global.
func ParseSpread(name string) (graph.Spread, error) {
	named := map[string]graph.Spread{"": nil, "global": nil, "uniform": graph.Uniform, "erdos-renyi": graph.ErdosRenyi}
	if spread, ok := named[strings.ToLower(name)]; ok {
		return spread, nil
	}
	if densities := parseDensities(name); densities != nil {
		return graph.PerLayer(densities...), nil
	}
	return nil, invalid(fmt.Errorf("--spread is %q, want global, uniform, erdos-renyi, or a density for each layer, as in 0.01:0.11:1", name))
}

func parseDensities(list string) (densities []float64) {
	for part := range strings.SplitSeq(list, ":") {
		density, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return nil
		}
		densities = append(densities, density)
	}
	return densities
}

// sumOfDensities returns the budget that gives each layer of an MLP its density.
func sumOfDensities(densities []float64, model models.Model, config models.Config) (graph.Budget, error) {
	if !model.FeedForward {
		return graph.Budget{}, fmt.Errorf("a density for each layer of %s needs a budget too", model.Name)
	}
	shares, err := graph.PerLayer(densities...)(model.Shapes(config))
	return graph.Edges(int(math.Round(floats.Sum(shares)))), err
}
