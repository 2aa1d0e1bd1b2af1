package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/process"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

// This file makes the environment, the agents and the settings of an evolution's recipe.

// environment returns that of a recipe, and the function that closes it.
func (c Catalog) environment(ctx context.Context, s EvoSpec, notes *notebook) (_ evo.Environment, closeIt func(), err error) {
	if s.inProcess() {
		env, err := find("task", s.Task, c.Tasks)
		return env, func() {}, err
	}
	var command process.Command
	if s.Gym != "" {
		command, err = process.Gymnasium(s.Gym)
	} else {
		command, err = process.ParseCommand(s.Env)
	}
	if err != nil {
		return nil, nil, check.Usage(err)
	}
	const longest = 1e9 // seconds, which a duration can hold
	command.Timeout = time.Duration(min(s.Timeout, longest) * float64(time.Second))
	command.Steps = s.Steps
	env, err := process.Start(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	if repeats, err := env.Repeats(ctx); err != nil {
		env.Close()
		return nil, nil, err
	} else if !repeats {
		notes.add("the environment starts one episode in two ways, so agents get different tasks, and a seed does not give one result")
	}
	return env, env.Close, nil
}

// evoConfig returns the settings of a recipe.
func (c Catalog) evoConfig(ctx context.Context, s EvoSpec, env evo.Environment, notes *notebook) (evo.Config, error) {
	config, err := find("condition", s.Condition, c.Conditions)
	if err != nil {
		return config, err
	}
	config.Generations, config.Population, config.Seed, config.Fresh, config.Episodes = s.Generations, s.Population, s.Seed, s.Fresh, s.Episodes
	config.Rate, config.SparsityReward, config.Threshold = cmp.Or(s.Rate, evo.Off), s.SparsityReward, s.Threshold
	config.Sever, config.Reconnect, config.Refine = s.Sever, s.Reconnect, s.From != ""
	if s.prunes() {
		if config.Pruner, err = c.evoPruner(s); err != nil {
			return config, check.Usage(err)
		}
	}
	if s.isNetwork() {
		err = s.loadNetwork(ctx, &config, env.Task(), notes)
	} else {
		config.Neurons, err = s.Neurons, s.loadBody(ctx, &config.Body, notes)
	}
	if err == nil && !s.isGenetic() {
		config.Method, err = c.evoMethod(s, config, env, notes)
	}
	if err != nil {
		return config, err
	}
	return config, check.Usage(config.Check(env))
}

// evoMethod returns the recipe's evolution strategy, with the first step that suits a config's agents unless it gives one.
func (c Catalog) evoMethod(s EvoSpec, config evo.Config, env evo.Environment, notes *notebook) (es.Method, error) {
	build, err := find("method", s.Method, c.Methods)
	if err != nil {
		return nil, err
	}
	if without := build(s); s.Sigma == 0 {
		if s.Sigma, err = config.Sigma(env); err != nil {
			return nil, check.Usage(err)
		}
		if !reflect.DeepEqual(without, build(s)) {
			notes.add("the first candidates have a deviation of %.3g, which suits the network", s.Sigma)
		}
	}
	if s.Tries > 0 {
		return es.Restarts{Method: build(s), Tries: s.Tries, Length: s.TryLength}, nil
	}
	return build(s), nil
}

func (c Catalog) evoPruner(s EvoSpec) (*pruning.Pruner, error) {
	p, err := c.pruner(s.pruning())
	if _, hasOwn := p.Strategy.(pruning.Budgeter); err == nil && !hasOwn && p.Budget.IsZero() {
		return nil, fmt.Errorf("--prune %s needs a budget: want --edges, --density or --mean-degree", s.Prune)
	}
	return p, err
}

func (s EvoSpec) loadBody(ctx context.Context, b *evo.Body, notes *notebook) (err error) {
	if s.From != "" {
		net, err := LoadModel(s.From)
		if err == nil {
			*b, err = evo.BodyOf(net)
		}
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		if others := lists.Filter(net.Layers(), func(l layers.Layer) bool { return layers.KindOf(l) != "recurrent" }); others != nil {
			notes.add("agents start from the model's recurrent layer alone, without %s; --agent network keeps more",
				suggest.Some(lists.Map(others, layers.Layer.Name)))
		}
		if slices.ContainsFunc(net.Synapses(), func(s *layers.Synapses) bool { return !s.Auxiliary() && s.Weights().Frozen }) {
			notes.add("the model's frozen weights evolve too; --agent network keeps them as they are")
		}
	} else if s.Graph != "" {
		if b.Graph, err = s.training(ctx, notes).loadGraph(); err != nil {
			return err
		}
		if b.Graph, err = (models.Config{Seed: s.Seed, Recurrence: models.Recurrence{Null: nullModels[s.Null]}}).Wiring(b.Graph); err != nil {
			return check.Usage(err)
		}
		b.Graph.Weights = nil // counts of synapses are no weights
	}
	inputs, outputs, err := s.ends(b.Graph)
	if inputs != nil {
		b.Inputs = inputs
	}
	if outputs != nil {
		b.Outputs = outputs
	}
	return err
}

// ends returns the neurons that the recipe names, each nil if it names none.
func (s EvoSpec) ends(g *graph.Graph) (inputs, outputs []int, err error) {
	inputs, err1 := selectNeurons(g, "inputs", s.Inputs)
	outputs, err2 := selectNeurons(g, "outputs", s.Outputs)
	return inputs, outputs, check.Usage(errors.Join(err1, err2))
}

func (s EvoSpec) loadNetwork(ctx context.Context, config *evo.Config, task evo.Task, notes *notebook) (err error) {
	config.Normalize = s.Normalize
	if s.Graph != "" {
		config.Network, err = s.wiredController(ctx, task, notes)
		return err
	}
	if s.From == "" {
		c := evo.Controller{Neurons: s.Neurons, Cell: layers.Cell(s.Cell), Activation: layers.Activation(s.Activation), Seed: s.Seed}
		c.Ignore = table.SplitNames(s.Ignore)
		config.Network, err = c.Network(task)
		return check.Usage(err)
	}
	if config.Network, err = LoadModel(s.From); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	misfit := evo.CheckFit(config.Network, task)
	if misfit == nil {
		config.Network, err = s.adapt(config.Network, task, notes)
		return err
	}
	if config.Network, err = evo.Transplant(config.Network, task, s.Seed); err != nil {
		return check.Usagef("--from: %w", errors.Join(misfit, err))
	}
	notes.add("the model's neurons get a new encoder and read-out, since %v", misfit)
	if !s.has("normalize") {
		config.Normalize = true
		notes.add("the observations are normalized for the new encoder")
	}
	return nil
}

// adapt returns a network that fits a task, as it is to evolve, and notes how the two are matched.
func (s EvoSpec) adapt(net *layers.Network, task evo.Task, notes *notebook) (*layers.Network, error) {
	if s.Normalize {
		return nil, check.Usagef("--normalize would replace the scaling that the weights of --from rely on: want it left out")
	}
	net, note, err := evo.Adapt(net, task)
	if err != nil {
		return nil, check.Usagef("--from: %w", err)
	} else if note != "" {
		notes.add("%s", note)
	}
	inputs, outputs := net.Info.Names()
	if inputs != nil && !slices.EqualFunc(inputs, task.Inputs, strings.EqualFold) {
		notes.add("the values of an observation are taken, in their order, for %s", suggest.Some(inputs))
	}
	if outputs != nil && !slices.EqualFunc(outputs, task.Outputs, strings.EqualFold) {
		notes.add("the actions are, in their order, the model's %s", suggest.Some(outputs))
	}
	return net, nil
}

// wiredController returns a network around the recipe's wiring file.
func (s EvoSpec) wiredController(ctx context.Context, task evo.Task, notes *notebook) (*layers.Network, error) {
	net, err := s.wiredNetwork(ctx, len(task.Inputs), len(task.Outputs), notes)
	if err != nil {
		return nil, err
	}
	if s.Direct && net.Recurrent().Inputs() == len(task.Inputs) {
		return evo.Connect(net, task, s.Seed)
	}
	return evo.Transplant(net, task, s.Seed)
}
