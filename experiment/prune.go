package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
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
	all.Find("data").Chosen("", nil).Help = "the samples that the strategy looks at, and that batch normalization is refreshed on"
	for name := range strings.FieldsSeq("prune set density edges mean-degree multiply-adds spread block allow-disconnected " +
		"data target pixel-max accept-unseen header no-header separator decimal seed") {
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

// Pruned is the outcome of [Catalog.Prune].
type Pruned struct {
	Net *layers.Network `json:"-"`
	// Before and After are the scores on the data's test set, or nil without data.
	Before *evaluation.Report `json:"before,omitempty"`
	After  *evaluation.Report `json:"after,omitempty"`
	Remarks
}

// Prune prunes the model that a spec starts from at once, without training. With data, that is
// pruning.Pruner.PruneTrained on its training samples.
func (c Catalog) Prune(ctx context.Context, s Spec, options Options) (p Pruned, err error) {
	s.Prune = cmp.Or(s.Prune, defaultOneShot)
	pruner, err := c.oneShotPruner(s)
	if err != nil {
		return p, check.Usage(err)
	}
	if s.Data == "" {
		p, err = pruneWithoutData(s, pruner)
	} else {
		p, err = c.pruneWithData(ctx, s, pruner, options)
	}
	if err != nil {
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
	case s.Data == "" && s.Table != (Table{}):
		return nil, errors.New("some flags say how to read a file: want --data with them")
	}
	return pruner, nil
}

func pruneWithoutData(s Spec, pruner *pruning.Pruner) (p Pruned, err error) {
	if p.Net, err = LoadModel(s.Start); err != nil {
		return p, err
	}
	if err := pruner.PruneNow(p.Net, s.Seed); errors.Is(err, pruning.ErrNoData) {
		return p, check.Usagef("--prune %s looks at samples: want --data", s.Prune)
	} else if err != nil {
		return p, err
	}
	if slices.ContainsFunc(p.Net.Params(), func(p *layers.Param) bool { return p.Role() == layers.Statistic }) {
		p.Warnings = []string{"batch normalization still has the statistics of the network before pruning; --data refreshes them"}
	}
	return p, nil
}

func (c Catalog) pruneWithData(ctx context.Context, s Spec, pruner *pruning.Pruner, options Options) (p Pruned, err error) {
	// With the epochs given, no test row is taken for a validation set that the model lacks.
	r := c.newResolver(ctx, Spec{Start: s.Start, Data: s.Data, Table: s.Table, Seed: s.Seed, Epochs: 1}, options)
	r.keepsClasses = true
	if err := r.settings().Resolve(setting.RefuseUnused); err != nil {
		return r.pruneUnlabeled(pruner, err)
	}
	net, data := r.earlier, r.data
	p.Net, p.Notes, net.Threads = net, r.notes.lines, options.Threads
	if err := r.changeLoss(net); err != nil {
		return p, err
	}
	score := func() (*evaluation.Report, error) {
		report, err := evaluation.Of(ctx, net, net.Info.Read.Unseen(data.Test).Set)
		return &report, err
	}
	if p.Before, err = score(); err != nil {
		return p, err
	}
	set, _ := data.Train.SplitBy(net.Info.SplitsOf(data))
	if err := pruner.PruneTrained(ctx, net, cmp.Or(set, data.Train), r.Seed); err != nil {
		return p, err
	}
	if data.Schema != nil { // so that no later test takes its rows for new ones
		net.Describe(data)
	}
	p.After, err = score()
	return p, err
}

// pruneUnlabeled prunes on the features of a file that cannot be trained on, for some reason. If it lacks those too, that is the error.
func (r *resolver) pruneUnlabeled(pruner *pruning.Pruner, reason error) (p Pruned, err error) {
	if r.earlier == nil || !r.isTable() || r.Targets != "" {
		return p, reason
	}
	o := datasets.ReadOptions{Dialect: r.Table.Dialect, PixelMax: r.PixelMax, AcceptUnseen: r.AcceptUnseen}
	rows, err := datasets.ReadRows(r.ctx, r.earlier.Schema(), r.Data, o)
	if err != nil {
		return p, reason
	}
	p.Net, p.Notes = r.earlier, append(rows.Notes, fmt.Sprintf("took all %d rows without their targets, since: %v", rows.Len(), reason))
	p.Net.Threads = r.options.Threads
	return p, pruner.PruneTrained(r.ctx, p.Net, rows.Set, r.Seed)
}
