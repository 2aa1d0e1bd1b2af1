package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

const (
	defaultModel, defaultPictureModel = "lenet-300-100", "lenet-5"
	// defaultDensity is that of a feed-forward model when a spec has no budget.
	defaultDensity = 0.1
	// paperDegree is the mean degree that a full recurrent model is pruned to when a spec has no budget.
	paperDegree = 22
)

// A resolver makes a recipe of a spec, and keeps what it has to load for that.
type resolver struct {
	*Spec
	asked   Spec
	catalog Catalog
	ctx     context.Context
	options Options
	notes   *notebook

	// planning says that the run is only to be identified: its data is not kept, and its parent may be yet to come.
	planning bool
	// keepsClasses says that the model of --start gets no new head.
	keepsClasses bool
	// checkpoint is that of a run that is being resumed, or nil.
	checkpoint *layers.Network

	init, strategy, optimizer described
	earlier                   *layers.Network // of --start or --from, or nil
	teacher                   *layers.Network // or nil
	model                     models.Model    // zero with --start
	graph                     *graph.Graph    // of the wiring file, once it is read
	data                      datasets.Data
	facts                     dataFacts
}

func (c Catalog) newResolver(ctx context.Context, spec Spec, options Options) *resolver {
	return &resolver{Spec: &spec, asked: spec, catalog: c, ctx: ctx, options: options, notes: &notebook{show: options.OnNote}}
}

// wasAsked reports whether a setting has a value that is not its default.
func (r *resolver) wasAsked(name string) bool { return r.asked.Settings(Catalog{}).Find(name).Given() }

func (r *resolver) builds() bool { return r.Start == "" }

// awaitsParent reports whether some defaults must wait for an earlier run of a sweep.
func (r *resolver) awaitsParent() bool { return r.planning && r.NeedsParent() }

func (r *resolver) strategyNames() []string {
	if r.catalog.Strategies == nil {
		return nil
	}
	return slices.Concat([]string{setting.None}, r.catalog.Strategies.Names(), []string{"2:4 and the like"})
}

func (r *resolver) checkStrategy() (err error) {
	if r.catalog.Strategies != nil && r.prunes() {
		_, err = find("prune", r.Prune, r.catalog.strategies(r.Prune))
	}
	return err
}

// hasOwnBudget reports whether the strategy decides how many edges are left, and where.
func (r *resolver) hasOwnBudget() bool {
	_, ok := r.strategy.value.(pruning.Budgeter)
	return ok || r.hasPattern()
}

func (r *resolver) traits() pruning.Traits {
	strategy, _ := r.strategy.value.(pruning.Strategy)
	return pruning.TraitsOf(strategy)
}

// shapes returns those of the model's layers, if they are known before it is built.
func (r *resolver) shapes() []graph.Shape {
	if !r.model.IsMLP() || cmp.Or(r.Layer, "sparse") != "sparse" {
		return nil
	}
	return r.model.Shapes(models.Config{Inputs: r.facts.features, Outputs: r.facts.outputs})
}

func (r *resolver) findMethods() error {
	r.init, r.strategy = r.catalog.Initializers.describe(r.Init, *r.Spec), r.catalog.strategies(r.Prune).describe(r.Prune, *r.Spec)
	return r.moveToFlags(r.Spec)
}

func (r *resolver) settleMethods(unused setting.UnusedPolicy) (err error) {
	r.MethodSettings, err = r.catalog.settle(*r.Spec, unused)
	return err
}

func (r *resolver) findOptimizer() error {
	r.optimizer = r.catalog.Optimizers.describe(r.Optimizer, *r.Spec)
	return nil
}

// ofMethod makes a setting one of the initializer's or the strategy's.
func (r *resolver) ofMethod(s *setting.Setting, help, needs string) *setting.Setting {
	return readBy(s, help, needs, &r.init, &r.strategy)
}

func (r *resolver) loadEarlier() (err error) {
	switch {
	case r.Start != "" && r.From != "":
		return check.Usagef("both --start and --from are given, want one of them")
	case r.Start+r.From == "":
		return nil
	}
	if r.earlier, err = LoadModel(r.Start + r.From); err != nil && r.checkpoint == nil { // which has all that is left of it
		if r.builds() {
			return fmt.Errorf("--from: %w", err)
		}
		return fmt.Errorf("--start: %w", err)
	}
	return nil
}

func (r *resolver) loadTeacher() (err error) {
	if r.Teacher == "" {
		return nil
	}
	if r.teacher, err = LoadModel(r.Teacher); err != nil {
		return fmt.Errorf("--teacher: %w", err)
	}
	return nil
}

func (r *resolver) findModel() (err error) {
	if r.builds() {
		r.model, err = r.catalog.findModel(r.Model)
	}
	return check.Usage(err)
}

// given returns the network that the run takes as it is, or nil.
func (r *resolver) given() *layers.Network {
	if r.builds() {
		return nil
	}
	return cmp.Or(r.earlier, r.checkpoint)
}

func (r *resolver) isFeedForward() bool {
	if net := r.given(); net != nil {
		return !net.Circuit().IsRecurrent()
	}
	return r.model.FeedForward && !r.model.Gated
}

func (r *resolver) defaultInit() any {
	if r.From != "" {
		return ticket
	}
	return "standard"
}

func (r *resolver) defaultData() any {
	if r.earlier != nil && (r.earlier.Info.Images || r.earlier.Info.Text || datasets.IsTask(r.earlier.Info.Data)) {
		if s := earlierData(r.Start+r.From, r.earlier); s.Data != "" && !s.isTable() {
			return s.Data
		}
	}
	return "mnist"
}

func (r *resolver) defaultValidation() any {
	if r.isOwn() && r.earlier != nil && r.earlier.Info.Schema != nil && r.earlier.Info.Schema.ValidationShare > 0 {
		return r.earlier.Info.Schema.ValidationShare
	}
	return r.usual().Validation()
}

func (r *resolver) defaultModel() any {
	if r.Graph != "" {
		return "recurrent"
	}
	if r.earlier != nil {
		if _, err := r.catalog.findModel(r.earlier.Info.Model); err == nil {
			return r.earlier.Info.Model
		}
	}
	if r.Text {
		return textModel
	}
	if r.facts.isSeries {
		return defaultSeriesModel
	}
	if r.isTable() {
		return r.tableModel()
	}
	if r.isPictures() {
		return defaultPictureModel
	}
	return defaultModel
}

func (r *resolver) defaultActivation() any {
	if r.awaitsParent() {
		return nil
	}
	if r.earlier != nil {
		if budgeted := r.earlier.Circuit().Budgeted(); len(budgeted) > 0 {
			return cmp.Or(string(r.earlier.Info.Activation), budgeted[0].Activation)
		}
	}
	if r.model.Activation != "" {
		return r.model.Activation
	}
	if own := initializer.ActivationOf(r.init.value); own != "" {
		return own
	}
	if r.model.FeedForward {
		return layers.ReLU
	}
	return layers.Tanh
}

// earlierHidden returns what the hidden layers of the model of --from are made of.
func (r *resolver) earlierHidden() models.Hidden {
	if r.earlier == nil {
		return models.Hidden{Layer: "sparse"}
	}
	return models.HiddenOf(r.earlier)
}

// startsSparse reports whether the model is built at its budget. With a block, the strategy's first plan cuts it to that.
func (r *resolver) startsSparse() bool {
	return r.model.FeedForward && (r.traits().StartsSparse && r.Block == "" || !r.prunes())
}

func (r *resolver) spreads() bool {
	if r.traits().OwnSpread || r.hasOwnBudget() || !r.prunes() && !r.model.FeedForward {
		return false
	}
	if net := r.given(); net != nil {
		return len(net.Circuit().Budgeted()) > 1
	}
	return !r.model.OneLayer() || setting.ParseNumbers(r.Spread) != nil
}

// mayMoveEdges reports whether the initializer may depart from the spread.
func (r *resolver) mayMoveEdges() bool {
	return r.builds() && r.startsSparse() && r.spreads() && !initializer.KeepsWiring(r.init.value)
}

func (r *resolver) defaultSpread() any {
	switch {
	case r.traits().StartsSparse && r.model.FeedForward:
		return "erdos-renyi"
	case !r.startsSparse():
		return "global"
	case r.isTable() || !r.model.IsMLP(): // whose first and last layers may be tiny
		return "erdos-renyi"
	}
	return "uniform"
}

func (r *resolver) defaultEdges() any {
	if r.Budget != (Budget{}) || !r.model.FeedForward {
		return nil
	}
	if densities := setting.ParseNumbers(r.Spread); densities != nil {
		shares, err := graph.PerLayer(densities...)(r.shapes())
		if err != nil { // which checkBudget reports
			return nil
		}
		return int(math.Round(floats.Sum(shares)))
	}
	if r.earlier != nil && !r.prunes() && r.earlier.Circuit().Size().Density() < 1 { // it is a ticket already
		return r.earlier.Circuit().Size().Edges
	}
	return nil
}

func (r *resolver) defaultDegree() any {
	if r.Budget == (Budget{}) && r.prunes() && r.Model == "full-1194" {
		return paperDegree
	}
	return nil
}

func (r *resolver) defaultDensity() any {
	switch {
	case r.Budget != Budget{} || !r.model.FeedForward || r.awaitsParent() && !r.prunes():
		return nil
	case r.isTable() && !r.prunes() && r.earlier == nil:
		return 1
	}
	return defaultDensity
}

// checkBudget refuses a budget and a spread that do not fit the model or the strategy.
func (r *resolver) checkBudget() error {
	budget, err := r.Value()
	if err != nil || r.checkpoint != nil {
		return check.Usage(err)
	}
	densities := setting.ParseNumbers(r.Spread)
	if r.traits().NeedsBudget && budget.IsZero() && !r.hasPattern() {
		return check.Usagef("--prune %s would have no effect without a budget: want --density, --mean-degree, --edges or --multiply-adds",
			r.Prune)
	}
	switch {
	case r.startsSparse() && r.Spread == "global":
		err = errors.New("--spread is global, which needs a strategy that prunes a dense model: " +
			"want uniform, erdos-renyi, or a density for each layer")
	case densities != nil && r.shapes() != nil:
		_, err = graph.PerLayer(densities...)(r.shapes())
	case densities != nil && budget.IsZero():
		err = errors.New("a density for each layer needs a budget too, except in a new MLP")
	}
	return check.Usage(err)
}

func (r *resolver) defaultRate() any {
	if rate, ok := r.optimizer.settings["rate"].(float64); ok {
		return r.usual().Rate(rate)
	}
	return nil
}

// checkKeptEpochs refuses a run that is too long for --keep-epochs. A stored one may go on to its end.
func (r *resolver) checkKeptEpochs() error {
	isStored := r.options.Resume && r.Epochs <= r.asked.Epochs
	if r.KeepEpochs && r.Epochs > limit.KeptEpochs && !isStored {
		return check.Usagef("--epochs is %d, want at most %d with --keep-epochs", r.Epochs, limit.KeptEpochs)
	}
	return nil
}
