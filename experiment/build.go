package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// network returns the network that a recipe begins with.
func (r *resolver) network() (net *layers.Network, err error) {
	if r.builds() {
		net, err = r.build()
	} else if net, err = r.started(); err != nil {
		err = check.Usagef("--start: %w", err)
	}
	if err != nil {
		return nil, err
	}
	if l := net.Recurrent(); l != nil && l.Dynamics().Shared && (r.prunes() || r.Disturb != "") {
		return nil, check.Usagef("with --share the weights follow the wiring's: want no --prune or --disturb")
	}
	if err := net.CheckRegistered(); err != nil {
		return nil, err
	}
	r.noteUntrained(net)
	if err := net.Freeze(table.SplitNames(r.Freeze)...); err != nil {
		return nil, check.Usage(err)
	}
	if !slices.ContainsFunc(net.Params(), func(p *layers.Param) bool { return !p.Frozen }) && !r.prunes() {
		return nil, check.Usagef("all parameters are frozen, so training would have no effect: want fewer in --freeze")
	}
	if r.AllEdges && slices.ContainsFunc(net.Circuit().Budgeted(), func(l *graph.Layer) bool { return l.Frozen }) {
		return nil, check.Usagef("the edges that --all-edges adds would stay at 0: want no --reservoir, and no --freeze of them")
	}
	if d := r.disturbance(); d != nil {
		if err := d.Check(net); err != nil {
			return nil, check.Usagef("--disturb %s: %w", r.Disturb, err)
		}
	}
	if r.builds() && !r.AllowDisconnected {
		err = net.Circuit().CheckConnected()
	}
	return net, err
}

// noteUntrained tells of the parts of a network that will not learn, though no flag says so.
func (r *resolver) noteUntrained(net *layers.Network) {
	if scaling, ok := net.FeatureScaling(); ok && r.data.Schema != nil {
		if names := r.data.Schema.Ignored(scaling); names != nil {
			r.notes.add("table: these columns did not vary when the model was made, so they have no effect: %s", suggest.Some(names))
		}
	}
	for _, p := range net.Params() {
		if p.Frozen && p.Role() != layers.Statistic && !r.builds() && !isShared(net, p) {
			r.notes.add("%s stays frozen, as in the earlier model", p.Name())
		}
	}
}

// isShared reports whether some weights train through the gains that cell types share.
func isShared(net *layers.Network, p *layers.Param) bool {
	l := net.Recurrent()
	return l != nil && l.Dynamics().Shared && p.Wiring() != nil && slices.Contains(l.Params(), p)
}

func (r *resolver) build() (*layers.Network, error) {
	config := models.For(r.data)
	config.Seed, config.Activation, config.Dropout = r.Seed, layers.Activation(r.Activation), r.Dropout
	config.ToBePruned, config.FixedCounts = r.prunes() && !r.startsSparse(), r.mayMoveEdges() && !r.MoveEdges
	if config.Hidden = r.Hidden; r.Norm == setting.None {
		config.Norm = ""
	}
	var errs [4]error
	config.Loss, errs[3] = r.loss()
	config.Budget, errs[0] = r.Value()
	config.Spread, errs[1] = setting.ParseSpread(r.Spread)
	config.Init, errs[2] = r.catalog.Initializers.make("init", r.Init, *r.Spec)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	g, err := r.loadGraph()
	if err != nil {
		return nil, err
	}
	if config.Recurrence, err = r.recurrence(g, config.Recurrence); err != nil {
		return nil, check.Usage(err)
	}
	net, err := r.model.Build(g, config)
	if err != nil {
		return nil, check.Usage(err)
	}
	if err := net.Accepts(r.data.Train); err != nil {
		return nil, check.Usagef("--loss %s with %s: %w", r.Loss, r.Model, err)
	}
	r.noteNeurons(net, g, config.SignsOf(g))
	if r.Init == ticket {
		err = r.rewindUnwired(net)
	}
	if r.AllEdges && err == nil {
		err = addAbsent(net)
	}
	if r.earlier != nil { // what a ticket's parent learned from, the ticket has too
		net.Info.Learned, net.Info.Landmarks, net.Info.Read = r.earlier.Info.Learned, r.earlier.Info.Landmarks, r.earlier.Info.Read
		if r.earlier.Info.Images && r.data.Schema == nil && r.earlier.Accepts(r.data.Train) == nil {
			net.Info.Images, net.Info.Schema = true, r.earlier.Info.Schema
		}
	}
	return net, err
}

// addAbsent gives the budgeted layers all the edges that they lack, at weight zero.
func addAbsent(net *layers.Network) error {
	c := net.Circuit()
	if err := memory.Check("--all-edges", float64(c.Size().Possible)*memory.TrainedEdge); err != nil {
		return err
	}
	return net.Rewire(lists.Map(c.Budgeted(), func(l *graph.Layer) graph.Edit {
		return graph.Edit{Layer: l.Name, Add: l.Wiring.Absent(l.Wiring.Possible(), nil).Edges()} // all of them, so no chance is involved
	}), true)
}

// rewindUnwired gives a ticket the parameters that no initializer sets, such as those of a normalization.
func (r *resolver) rewindUnwired(net *layers.Network) error {
	var set []*layers.Param
	for i, l := range net.Circuit().Layers {
		if !l.Electrical && (l.Name != "encoder" || !net.TakesSequences()) { // these train, but start as their model says
			set = append(set, net.Synapses()[i].Params()...)
		}
	}
	unset := lists.Filter(net.Params(), func(p *layers.Param) bool { return !slices.Contains(set, p) })
	if len(unset) == 0 {
		return nil
	}
	rewound, err := r.rewound()
	if err != nil {
		return err
	}
	for _, p := range unset {
		earlier := lists.Filter(rewound.Params(), func(q *layers.Param) bool { return q.Name() == p.Name() && len(q.Values()) == len(p.Values()) })
		if earlier == nil {
			r.notes.add("%s starts anew, as the earlier model has none of its size", p.Name())
			continue
		}
		copy(p.Values(), earlier[0].Values())
	}
	return nil
}

// loadGraph returns the spec's wiring file, or else the model's connectome, if it has one.
func (r *resolver) loadGraph() (*graph.Graph, error) {
	if r.Graph == "" {
		return r.model.Graph(r.ctx, r.options.Finder)
	}
	how := r.Options
	_, kinds := r.splitKinds()
	how.ColumnKinds = cmp.Or(kinds.String(), how.ColumnKinds)
	if !r.isTable() {
		how.Dialect = r.Table.Dialect
	}
	var err error
	if r.graph == nil {
		r.graph, err = r.notes.readGraph(r.ctx, r.Graph, r.withRestColumn(how))
	}
	return r.graph, err
}

// config returns the training settings of a recipe, with new callbacks.
func (c Catalog) config(s Spec) (train.Config, error) {
	if s.Ridge {
		ridge := &train.Ridge{Penalty: s.Penalty}
		return train.Config{Epochs: 1, Validation: orOff(s.Validation), Seed: s.Seed, Callbacks: []train.Callback{ridge}}, nil
	}
	optimizer, err1 := c.Optimizers.make("optimizer", s.Optimizer, s)
	schedule, err2 := c.Schedules.make("schedule", s.Schedule, s)
	if err := errors.Join(err1, err2); err != nil {
		return train.Config{}, err
	}
	config := train.Config{
		Epochs: s.Epochs, BatchSize: s.Batch, Optimizer: optimizer, Schedule: train.Warmup(s.Warmup, schedule),
		ClipNorm: orOff(s.Clip), Validation: orOff(s.Validation), Augmentation: s.Augmentation, Seed: s.Seed,
	}
	if s.Teacher != "" {
		var err error
		config.Teacher = new(askTeacher(s.settingsOf(teacherMethod)))
		if config.Teacher.Net, err = LoadModel(s.Teacher); err != nil {
			return config, fmt.Errorf("--teacher: %w", err)
		}
	}
	if s.Lasso > 0 {
		config.Callbacks = append(config.Callbacks, train.Lasso{Strength: s.Lasso})
	}
	if s.prunes() {
		pruner, err := c.pruner(s)
		if err != nil {
			return config, check.Usage(err)
		}
		config.Callbacks = append(config.Callbacks, pruner)
	}
	if s.Disturb != "" && s.Noise == 0 {
		return config, check.Usagef("--disturb %s needs --noise", s.Disturb)
	} else if s.Disturb != "" {
		config.Callbacks = append(config.Callbacks, s.disturbance())
	}
	if s.Patience > 0 {
		config.Callbacks = append(config.Callbacks, &train.EarlyStopping{Patience: s.Patience})
	}
	return config, check.Usage(config.Check())
}

func (c Catalog) pruner(s Spec) (*pruning.Pruner, error) {
	budget, err1 := s.Value()
	spread, err2 := setting.ParseSpread(s.Spread)
	s.own = s.settingsOf(s.Prune)
	strategy, err3 := c.strategies(s.Prune).make("prune", s.Prune, s)
	p := &pruning.Pruner{Strategy: strategy, Budget: budget, Spread: spread, AllowDisconnected: s.AllowDisconnected}
	p.Floor = s.askFloor(s.own, strategy)
	p.Block, _ = pruning.ParseBlock(s.Block) // or none
	return p, errors.Join(err1, err2, err3)
}

func (s Spec) disturbance() *train.Disturbance {
	if s.Disturb == "" || s.Noise == 0 {
		return nil
	}
	return &train.Disturbance{Sigma: s.Noise, Biases: strings.HasSuffix(s.Disturb, "biases"), Blocked: strings.HasPrefix(s.Disturb, "blocked")}
}
