package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/process"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
)

// An EvoSpec is everything that decides the result of an evolution. Its fields
// are the flags of coppice evolve, and are given or left out as those of a [Spec] are.
type EvoSpec struct {
	// The environment is a Task of the catalog, one of Gymnasium's, or the command Env. The two last have a Timeout in seconds.
	Task    string
	Gym     string
	Env     string
	Timeout float64
	// Steps, unless it is 0, ends their episodes.
	Steps int

	// Method is the genetic algorithm if it is empty. Sigma and LearningRate are for the others.
	Method           string
	Sigma            float64
	LearningRate     float64
	Condition        string
	Generations      int
	Population       int
	Tries, TryLength int
	Fresh            bool
	Episodes         int

	// Agent is "network", or else bare.
	Agent      string
	Neurons    int
	Cell       string
	Activation string
	Ignore     string
	Normalize  bool

	// These override the condition.
	Rate           float64
	Sever          float64
	Reconnect      float64
	SparsityReward float64
	Threshold      bool

	Prune string
	Budget
	Spread            string
	AllowDisconnected bool
	MethodSettings    string

	// From is a model or a run to start from. Graph is a wiring file, which Options say how to read.
	From  string
	Graph string
	graphfile.Options
	Inputs  string
	Outputs string
	// Direct gives each of as many Inputs as an observation has values one of those. It is on in a new run that names Inputs.
	Direct bool
	// These are as in a [Spec].
	Null, RestingPotential               string
	Dale, EdgeSigns, GraphWeights, Share bool
	SpectralRadius, TimeConstant         float64
	Substeps                             int
	// Goal replaces the task's.
	Goal float64
	// NoEssential skips the search for the essential edges, and the front.
	NoEssential bool
	Seed        uint64

	zeros setting.Zeros
}

const (
	geneticMethod, defaultSearch = "genetic", "sep-cma-es"
	bareAgent, networkAgent      = "bare", "network"
	// Steps in another process are slow, so these defaults are small.
	processGenerations, processPopulation, processEpisodes = 300, 32, 2
)

func methods() map[string]func(EvoSpec) es.Method {
	return map[string]func(EvoSpec) es.Method{
		"open-es":    func(s EvoSpec) es.Method { return es.OpenES{Sigma: s.Sigma, Rate: s.LearningRate} },
		"pgpe":       func(s EvoSpec) es.Method { return es.PGPE{Sigma: s.Sigma, Rate: s.LearningRate} },
		"sep-cma-es": func(s EvoSpec) es.Method { return es.SepCMA{Sigma: s.Sigma} },
		"cem":        func(s EvoSpec) es.Method { return es.CEM{Sigma: s.Sigma} },
	}
}

func (s *EvoSpec) inProcess() bool { return s.Gym+s.Env == "" }
func (s *EvoSpec) isGenetic() bool { return cmp.Or(s.Method, geneticMethod) == geneticMethod }
func (s *EvoSpec) isNetwork() bool { return s.Agent == networkAgent }
func (s *EvoSpec) prunes() bool    { return cmp.Or(s.Prune, setting.None) != setting.None }

func (s *EvoSpec) namesInputs() bool { return s.isNetwork() && s.Graph != "" && s.Inputs != "" }

// has reports whether a setting has a value, which may be zero.
func (s *EvoSpec) has(name string) bool { return s.Settings(Catalog{}).Find(name).Given() }

// An evoResolver makes a recipe of a spec. Settings that the paper's runs lack stay
// out of their recipes, so that a sweep still knows the runs that it has stored.
type evoResolver struct {
	*EvoSpec
	catalog   Catalog
	task      evo.Task // zero for one in another process
	condition evo.Config
}

// Settings returns the declarations of the spec's fields, with the catalog's names as choices.
func (s *EvoSpec) Settings(c Catalog) setting.List {
	r := &evoResolver{EvoSpec: s, catalog: c}
	return slices.Concat(
		r.taskSettings().About(setting.Task),
		r.methodSettings().About(setting.Search),
		r.agentSettings().About(setting.Agents),
		r.mutationSettings().About(setting.Mutation),
		r.startSettings().About(setting.Agents),
		r.pruningSettings().About(setting.Pruning),
		setting.List{
			setting.Of(&s.Goal, "goal", "the validation score that the smallest agent must reach (default the task's, if it has one)").Extensible(),
			setting.Of(&s.NoEssential, "no-essential", "skip the search for the edges that the best agent needs, and its front").Extensible(),
			setting.Of(&s.Seed, "seed", "decides all randomness but the task's own episodes, which are the same in every run").ByDefault(1),
		},
	).Keeping(&s.zeros)
}

// when returns a default that only some recipes have.
func when(applies func() bool, value any) func() any {
	return func() any {
		if !applies() {
			return nil
		}
		return value
	}
}

func (r *evoResolver) isExternal() bool { return !r.inProcess() }

func (r *evoResolver) taskSettings() setting.List {
	return setting.List{
		setting.Of(&r.Task, "task", "the environment").OneOf(slices.Sorted(maps.Keys(r.catalog.Tasks))...).ByDefault("maze").
			Only("no --gym or --env", r.inProcess).Then(r.findTask),
		setting.Of(&r.Gym, "gym", "the `NAME` of an environment of Gymnasium, such as Acrobot-v1"),
		setting.Of(&r.Env, "env", "the `COMMAND` that starts an environment of your own, in any language").WithCommas().Extensible(),
		setting.Of(&r.Timeout, "timeout", "the `SECONDS` that such an environment may take for an answer").Positive().
			ByDefault(process.DefaultTimeout.Seconds()).Only("--gym or --env", r.isExternal).Extensible(),
		setting.Of(&r.Steps, "steps", "end its episodes after this many (default as in an agent's run, or when it ends them)").Positive().
			Only("--gym or --env", r.isExternal),
	}
}

func (r *evoResolver) findTask() error {
	switch {
	case r.Gym != "" && r.Env != "":
		return check.Usagef("both --gym and --env are given, want one of them")
	case r.From != "" && r.Graph != "":
		return check.Usagef("both --from and --graph are given, want one of them")
	case r.isExternal():
		return nil
	}
	env, err := find("task", r.Task, r.catalog.Tasks)
	if err == nil {
		r.task = env.Task()
	}
	return err
}

func (r *evoResolver) findCondition() (err error) {
	r.condition, err = find("condition", r.Condition, r.catalog.Conditions)
	return err
}

// sized returns the default of a number: for the genetic algorithm, for another method, or for one of those in another process.
func (r *evoResolver) sized(genetic, search, external int) int {
	switch {
	case r.isExternal():
		return external
	case r.isGenetic():
		return genetic
	}
	return search
}

func (r *evoResolver) methodSettings() setting.List {
	var names []string
	if r.catalog.Methods != nil {
		names = append([]string{geneticMethod}, slices.Sorted(maps.Keys(r.catalog.Methods))...)
	}
	searches := func() bool { return !r.isGenetic() }
	sizes := func(genetic, search, external int) string {
		return fmt.Sprintf("%d; for an evolution strategy %d; with --gym or --env %d", genetic, search, external)
	}
	return setting.List{
		setting.Of(&r.Method, "method", "how agents are bred").OneOf(names...).
			Chosen(geneticMethod+"; with --gym or --env, "+defaultSearch, when(r.isExternal, defaultSearch)),
		setting.Of(&r.Sigma, "sigma", "the deviation of a strategy's first candidates").Positive().
			Chosen("√(2 / the mean edges into a neuron); with --graph a third of that, and with --from a tenth", nil).
			Only("an evolution strategy as --method that takes it", r.methodReads(&r.Sigma)),
		setting.Of(&r.LearningRate, "rate", "open-es and pgpe: the learning rate").Positive().
			Chosen("by --sigma", nil).
			Only("a --method with a learning rate", r.methodReads(&r.LearningRate)),
		setting.Of(&r.Condition, "condition", "mutations and reward").OneOf(slices.Sorted(maps.Keys(r.catalog.Conditions))...).
			Chosen("severance; for an evolution strategy or with --prune, control", r.defaultCondition).Then(r.findCondition),
		setting.Of(&r.Generations, "generations", "rounds of scoring and breeding").Positive().Extensible().
			Chosen(sizes(evo.DefaultGenerations, evo.DefaultSearchGenerations, processGenerations), func() any {
				return r.sized(evo.DefaultGenerations, evo.DefaultSearchGenerations, processGenerations)
			}),
		setting.Of(&r.Population, "population", "agents").Positive().
			Chosen(sizes(evo.DefaultPopulation, evo.DefaultSearchPopulation, processPopulation), func() any {
				return cmp.Or(r.condition.Population, r.sized(evo.DefaultPopulation, evo.DefaultSearchPopulation, processPopulation))
			}),
		setting.Of(&r.Tries, "tries", "start the strategy this many times, and go on from the best (default anew whenever it has stalled)").
			Positive().
			Only("an evolution strategy as --method, and no --prune", func() bool { return searches() && !r.prunes() }),
		setting.Of(&r.TryLength, "try-length", "the generations of each of those").Positive().
			Chosen("such that two tries' worth are left", func() any { return max(1, r.Generations/(r.Tries+2)) }).
			Only("--tries", func() bool { return r.Tries > 0 }).Then(r.checkTries),
		setting.Of(&r.Fresh, "fresh", "train on new episodes in each generation").
			Chosen("on for an evolution strategy, --gym and --env", when(func() bool { return r.isExternal() || searches() && r.task.Endless }, true)),
		setting.Of(&r.Episodes, "episodes", "fresh episodes for each agent in a generation").Positive().
			Chosen(fmt.Sprint("as many as the task trains on; with --gym or --env ", processEpisodes), func() any {
				return r.sized(r.task.Training, r.task.Training, processEpisodes)
			}).Only("--fresh", func() bool { return r.Fresh }),
	}
}

// methodReads returns the test of whether two values of a setting give two different evolution strategies.
func (r *evoResolver) methodReads(field *float64) func() bool {
	return func() bool {
		method, err := find("method", r.Method, r.catalog.Methods)
		with := func(value float64) es.Method {
			defer func(given float64) { *field = given }(*field)
			*field = value
			return method(*r.EvoSpec)
		}
		return err == nil && !reflect.DeepEqual(with(0.01), with(0.02))
	}
}

func (r *evoResolver) checkTries() error {
	if r.Tries > 0 && r.TryLength > r.Generations/r.Tries {
		return check.Usagef("--generations is %d, want enough for %d tries of %d", r.Generations, r.Tries, r.TryLength)
	}
	return nil
}

func (r *evoResolver) defaultCondition() any {
	if r.isGenetic() && !r.prunes() {
		return "severance"
	}
	return "control"
}

func (r *evoResolver) hasStart() bool { return r.From+r.Graph != "" }

func (r *evoResolver) agentSettings() setting.List {
	isNew := func() bool { return r.isNetwork() && r.From == "" }
	const newNetwork = "--agent network, and no --from"
	return setting.List{
		setting.Of(&r.Agent, "agent", "the paper's recurrent layer alone, or a network with an encoder and a read-out").
			OneOf(bareAgent, networkAgent).
			Chosen("bare for the genetic algorithm on a --task, else network", r.defaultAgent),
		setting.Of(&r.Neurons, "neurons", "recurrent ones; a bare agent's inputs and outputs are among them; with --graph, as --neuron-tables").
			Positive().Else(&r.Options.Neurons).
			Chosen(fmt.Sprint("16; in a network ", evo.DefaultControllerNeurons), r.defaultNeurons).
			Only("a new body, and no --from or --graph", func() bool { return !r.hasStart() && r.condition.Body.Graph == nil }),
		setting.Of(&r.Cell, "cell", "network: how the neurons change").
			OneOf(string(layers.Plain), string(layers.Leaky), string(layers.LSTM), string(layers.GRU)).
			Chosen("plain; leaky for gap junctions, --time-constant or --share", func() any {
				return cellFor(r.Share, r.TimeConstant, r.Synapses)
			}).
			Only(newNetwork, isNew),
		setting.Of(&r.Activation, "activation", "network: of the recurrent neurons").Named(setting.Activations()...).
			Checked(func() error { return layers.Activation(r.Activation).Check() }).ByDefault(layers.Tanh).Only(newNetwork, isNew),
		setting.Of(&r.Ignore, "ignore", "network: the task's `INPUTS` that get no edges, with commas").WithCommas().
			Only("--agent network, and no --from or --graph", func() bool { return r.isNetwork() && !r.hasStart() }),
		setting.Of(&r.Normalize, "normalize", "network: center and scale the observations, and store that in the model").
			Chosen("on, unless --from is taken as it is", when(isNew, true)).Only("--agent network", r.isNetwork),
	}
}

func (r *evoResolver) defaultAgent() any {
	asInPaper := r.isGenetic() && r.inProcess() && r.task.Low == nil && r.Cell+r.Activation+r.Ignore == "" && !r.Normalize &&
		!slices.ContainsFunc(r.wired().settings().Without("null"), (*setting.Setting).Given)
	isBare := asInPaper || r.condition.Body.Graph != nil || r.condition.Neurons != 0
	if r.From != "" {
		if net, err := LoadModel(r.From); err == nil { // or the run reports that
			_, err := evo.BodyOf(net)
			isBare = evo.IsBare(net) || asInPaper && err == nil && !net.TakesSequences()
		}
	}
	switch {
	case !isBare:
		return networkAgent
	case asInPaper:
		return nil
	}
	return bareAgent
}

func (r *evoResolver) defaultNeurons() any {
	switch {
	case r.isNetwork():
		return evo.DefaultControllerNeurons
	case r.isExternal(): // whose inputs are yet to be known
		return nil
	}
	return cmp.Or(r.condition.Neurons, evo.DefaultNeurons(r.task))
}

func (r *evoResolver) mutationSettings() setting.List {
	const conditions, standard = "the condition's", "a condition with the standard mutations"
	isStandard := func() bool { return r.condition.Mutations == nil }
	return setting.List{
		setting.Of(&r.Rate, "mutation-rate", "genetic: the deviation of weight mutations at the start").Probability().
			Chosen(conditions, func() any { return max(cmp.Or(r.condition.Rate, evo.DefaultRate), 0) }).Only("--method genetic", r.isGenetic),
		setting.Of(&r.Sever, "sever", "each edge's probability of being severed").Probability().
			Chosen(conditions, func() any { return r.condition.Sever }).Only(standard, isStandard),
		setting.Of(&r.Reconnect, "reconnect", "each severed edge's probability of returning").Probability().
			Chosen(conditions, func() any { return r.condition.Reconnect }).
			Only("--sever above 0", func() bool {
				return isStandard() && (r.Sever > 0 || r.Reconnect == 0 || r.Reconnect == r.condition.Reconnect)
			}),
		setting.Of(&r.SparsityReward, "sparsity-reward", "the factor on sparsity in the fitness").NotNegative().
			Chosen(conditions, func() any { return r.condition.SparsityReward }),
		setting.Of(&r.Threshold, "threshold-gene", "genetic: let agents evolve a threshold that switches small weights off").
			Chosen("", func() any { return r.condition.Threshold }).
			Only("--method genetic, and "+standard, func() bool { return r.isGenetic() && isStandard() }),
	}
}

// wiringSettings are those of training.
func (r *evoResolver) wiringSettings() setting.List {
	reading, wired := setting.Wiring(&r.Options, &r.Graph), r.wired().settings()
	reading.Find("neurons").Name = "neuron-tables" // as --neurons may be a number here
	reading.Find("synapses").Chosen(synapsesHelp, func() any { return synapsesFor(layers.Cell(r.Cell)) })
	isWired := func() bool { return r.isNetwork() && r.Graph != "" }
	isLeaky := func() bool { return isWired() && r.Cell == string(layers.Leaky) }
	wired.Find("null").Only("--graph", func() bool { return r.Graph != "" })
	wired.Find("edge-signs").Only("--agent network and --graph, without --dale", func() bool { return isWired() && !r.Dale })
	wired.Find("time-constant").Only("--graph, and --cell leaky", isLeaky)
	wired.Find("graph-weights").Chosen("", staysOut)
	wired.Find("share").
		Chosen("", staysOut).
		Only("--graph and --cell leaky, without --prune or severance", func() bool { return isLeaky() && !r.prunes() && r.Sever == 0 })
	return slices.Concat(reading, wired.Only("--agent network, and --graph", isWired))
}

func (r *evoResolver) startSettings() setting.List {
	return slices.Concat(
		setting.List{
			setting.Of(&r.From, "from", "start from this `MODEL` or run").Path(),
			setting.Of(&r.Graph, "graph", "evolve within the edges of this wiring `FILE`").Path(),
		},
		r.wiringSettings(),
		setting.List{setting.Columns(&r.ColumnKinds, "wiring file").About(setting.Wirings)}.
			Only("a table as --graph", func() bool { return setting.IsWiringTable(r.Graph) }),
		setting.Dialect(&r.Dialect).Only("a table as --graph", func() bool { return setting.IsWiringTable(r.Graph) }),
		setting.List{
			setting.Of(&r.Inputs, "inputs", "with --from or --graph: the input neurons (default for a bare agent those with most edges out)").
				WithCommas(),
			setting.Of(&r.Outputs, "outputs", "with --from or --graph: the output neurons (default for a bare agent those with most edges in)").
				WithCommas(),
		}.Only("--graph, or a bare agent and --from", func() bool {
			return r.Graph != "" || !r.isNetwork() && (r.From != "" || r.condition.Body.Graph != nil)
		}),
		setting.List{
			setting.Of(&r.Direct, "direct", "as many --inputs as an observation has values take one each, without an encoder").
				Chosen("on", staysOut).Only("--agent network, --graph and --inputs", r.namesInputs),
		},
	)
}

func (r *evoResolver) pruningSettings() setting.List {
	withoutData := []string{setting.None, "gradual", "one-shot", "lamp", "iterative", "synflow", "random", "neurons", "set", "lottery"}
	strategy := setting.Of(&r.Prune, "prune", "a strategy without gradients that takes the agents to a budget").Named(withoutData...)
	others := append(r.Budget.Settings().Without("multiply-adds"), setting.Spread(&r.Spread).Chosen("by the strategy", r.defaultSpread),
		setting.Of(&r.AllowDisconnected, "allow-disconnected", "go on even if no path leads from an input to an output"))
	own := setting.Methods(&r.MethodSettings).ThenWith(func(unused setting.UnusedPolicy) (err error) {
		r.MethodSettings, err = r.catalog.settle(r.pruning(), unused)
		return err
	})
	return slices.Concat(setting.List{strategy}, others.Only("--prune", r.prunes), setting.List{own})
}

// pruning returns the settings that say how an evolution is pruned.
func (s *EvoSpec) pruning() Spec {
	return Spec{
		Prune: s.Prune, Budget: s.Budget, Seed: s.Seed, Spread: s.Spread, AllowDisconnected: s.AllowDisconnected,
		MethodSettings: s.MethodSettings,
	}
}

// defaultSpread gives each layer a share, unless the strategy has its own way to compare them.
// Fitness does not shrink useless weights, so a global ranking often cuts off the inputs or the outputs.
func (r *evoResolver) defaultSpread() any {
	if slices.Contains([]string{"lamp", "synflow", "neurons"}, r.Prune) {
		return "global"
	}
	return "erdos-renyi"
}

// Set gives a setting a value, as its flag would.
func (s *EvoSpec) Set(name, value string) error { return s.Settings(Catalog{}).Set(name, value) }

// MarshalJSON writes the settings that are given, by name.
func (s EvoSpec) MarshalJSON() ([]byte, error) { return s.Settings(Catalog{}).Marshal() }

// UnmarshalJSON is the reverse of MarshalJSON.
func (s *EvoSpec) UnmarshalJSON(text []byte) error { return s.Settings(Catalog{}).Unmarshal(text) }
