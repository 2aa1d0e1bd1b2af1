package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
)

// PruneSettings returns those of a spec that [Catalog.Prune] reads, besides Start.
func (s *Spec) PruneSettings(c Catalog) (own setting.List) {
	all := s.Settings(c)
	all.Find("prune").Chosen(defaultOneShot, nil).Choices = c.oneShotNames()
	all.Find("spread").Chosen("global", nil)
	all.Find("density").Chosen("", nil)
	all.Find("data").Chosen("none; with batch normalization, the model's own", nil).
		Help = "the samples that the strategy looks at, and that batch normalization is refreshed on: a file, a folder, or one of these"
	for name := range strings.FieldsSeq("prune set density edges mean-degree multiply-adds spread block allow-disconnected seed " + dataSettings) {
		own = append(own, all.Find(name))
	}
	return own
}

const defaultOneShot = "one-shot"

func (c Catalog) oneShotNames() []string {
	return slices.DeleteFunc(c.Strategies.Names(), func(name string) bool {
		strategy, _ := c.Strategies.describe(name, Spec{}).value.(pruning.Strategy)
		return pruning.TraitsOf(strategy).NeedsTraining
	})
}

// Prune prunes the model that a spec starts from at once, without training. With data, that is
// pruning.Pruner.PruneTrained on its training samples. A model with batch normalization takes its own data by default.
func (c Catalog) Prune(ctx context.Context, s Spec, options Options) (p Changed, err error) {
	s.Prune = cmp.Or(s.Prune, defaultOneShot)
	pruner, err := c.oneShotPruner(s)
	if err != nil {
		return p, check.Usage(err)
	}
	given := s.Data
	if given == "" {
		s = withDataToRefreshOn(ctx, s, options.Finder)
	}
	if s.Data == "" {
		p, err = pruneWithoutData(s, pruner)
	} else {
		p, err = c.changeOnData(ctx, s, options, func(net *layers.Network, set *datasets.Set, seed uint64) (*layers.Network, error) {
			return net, pruner.PruneTrained(ctx, net, set, seed)
		})
	}
	if err != nil && s.Data != given {
		return p, fmt.Errorf("without --data, batch normalization is refreshed on the data that the model has learned from: %w", err)
	} else if err != nil {
		return p, err
	}
	if err := pruner.CheckBudget(p.Net); err != nil {
		p.Warnings = append(p.Warnings, fmt.Sprint("pruning ", err))
	}
	return p, nil
}

func (c Catalog) oneShotPruner(s Spec) (_ *pruning.Pruner, err error) {
	if err := s.PruneSettings(c).Check(); err != nil {
		return nil, err
	}
	if s.MethodSettings, err = c.settle(s, setting.RefuseUnused); err != nil {
		return nil, err
	}
	pruner, err := c.pruner(s)
	if err != nil {
		return nil, err
	}
	_, hasBudget := pruner.Strategy.(pruning.Budgeter)
	switch {
	case pruner.CheckOneShot() != nil:
		return nil, fmt.Errorf("--prune %s works while a network trains: want coppice train --start, or one of %s",
			s.Prune, strings.Join(c.oneShotNames(), ", "))
	case pruner.Budget.IsZero() && !hasBudget && !s.hasPattern():
		return nil, errors.New("there is no budget: want --density, --mean-degree, --edges or --multiply-adds")
	case pruning.TraitsOf(pruner.Strategy).OwnSpread && s.Spread+s.Block != "":
		return nil, fmt.Errorf("--prune %s decides each layer's edges: want no --spread and no --block", s.Prune)
	case s.Compact && s.hasTiles():
		return nil, errors.New("--compact would shift the tiles of the block or pattern: want only one of the two")
	case s.Data == "" && s.Table != (Table{}):
		return nil, errors.New("some flags say how to read a file: want --data with them")
	}
	return pruner, nil
}

// withDataToRefreshOn gives the spec of a model with batch normalization the data that it has learned from, if that is
// on this machine.
func withDataToRefreshOn(ctx context.Context, s Spec, finder datasets.Finder) Spec {
	net, err := LoadModel(s.Start)
	if err != nil || !hasStatistics(net) {
		return s
	}
	own := earlierData(s.Start, net)
	if finder.Offline = true; !own.isOwn() {
		if _, err := finder.Open(ctx, own.Data); err != nil {
			return s
		}
	}
	s.Data, s.Targets, s.Test, s.TestTarget = own.Data, own.Targets, own.Test, own.TestTarget
	s.PixelMax, s.Table.Dialect = own.PixelMax, own.Table.Dialect
	return s
}

func hasStatistics(net *layers.Network) bool {
	return slices.ContainsFunc(net.Params(), func(p *layers.Param) bool { return p.Role() == layers.Statistic })
}

func pruneWithoutData(s Spec, pruner *pruning.Pruner) (p Changed, err error) {
	if p.Net, err = LoadModel(s.Start); err != nil {
		return p, err
	}
	if err := pruner.PruneNow(p.Net, s.Seed); errors.Is(err, pruning.ErrNoData) {
		return p, check.Usagef("--prune %s looks at samples: want --data", s.Prune)
	} else if err != nil {
		return p, err
	}
	if hasStatistics(p.Net) {
		p.Warnings = []string{"batch normalization still has the statistics of the network before pruning; --data refreshes them"}
	}
	return p, nil
}
