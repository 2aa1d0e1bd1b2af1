package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph/graphfile"
)

// An EvoSpec is everything that decides the result of an evolution. Its fields
// are the flags of coppice evolve, and are given or left out as those of a [Spec] are.
type EvoSpec struct {
	Task        string
	Condition   string
	Generations int
	Population  int
	Neurons     int

	// These override the condition.
	Rate           float64
	Sever          float64
	Reconnect      float64
	SparsityReward float64
	Threshold      bool

	// From is a model or a run to start from. Graph is a wiring file, which Options say how to read.
	From  string
	Graph string
	graphfile.Options
	Inputs  string
	Outputs string
	// NoEssential skips the search for the essential edges.
	NoEssential bool
	Seed        uint64

	zeros zeroSet
}

// Settings returns the declarations of the spec's fields, with the catalog's names as choices.
func (s *EvoSpec) Settings(c Catalog) Settings {
	var env evo.Environment
	var condition evo.Config
	lookUp := func() error {
		var errs [2]error
		env, errs[0] = find("task", s.Task, c.Tasks)
		condition, errs[1] = find("condition", s.Condition, c.Conditions)
		if s.From != "" && s.Graph != "" {
			return invalid(errors.New("both --from and --graph are given, want one of them"))
		}
		return errors.Join(errs[:]...)
	}
	const conditions, standard = "the condition's", "a condition with the standard mutations"
	hasBody := func() bool { return s.From+s.Graph != "" }
	isStandard := func() bool { return condition.Mutations == nil }
	return slices.Concat(
		Settings{
			declare(&s.Task, "task", "the environment").oneOf(slices.Sorted(maps.Keys(c.Tasks))...).byDefault("maze"),
			declare(
				&s.Condition,
				"condition",
				"mutations and reward",
			).oneOf(slices.Sorted(maps.Keys(c.Conditions))...).
				byDefault("severance").
				then(lookUp),
			declare(&s.Generations, "generations", "rounds of selection and mutation").positive().byDefault(evo.DefaultGenerations).extensible(),
			declare(&s.Population, "population", "agents").positive().
				chosen(fmt.Sprint(evo.DefaultPopulation), func() any { return cmp.Or(condition.Population, evo.DefaultPopulation) }),
			declare(&s.Neurons, "neurons", "of each agent, with its inputs and outputs").positive().
				chosen("16", func() any { return cmp.Or(condition.Neurons, evo.DefaultNeurons(env.Task())) }).
				only("a new body, and no --from or --graph", func() bool { return !hasBody() && condition.Body.Graph == nil }),
			declare(&s.Rate, "mutation-rate", "the deviation of weight mutations at the start").probability().
				chosen(conditions, func() any { return max(cmp.Or(condition.Rate, evo.DefaultRate), 0) }),
			declare(&s.Sever, "sever", "each edge's probability of being severed").probability().
				chosen(conditions, func() any { return condition.Sever }).only(standard, isStandard),
			declare(&s.Reconnect, "reconnect", "each severed edge's probability of returning").probability().
				chosen(conditions, func() any { return condition.Reconnect }).
				only("--sever above 0", func() bool {
					return isStandard() && (s.Sever > 0 || s.Reconnect == 0 || s.Reconnect == condition.Reconnect)
				}),
			declare(&s.SparsityReward, "sparsity-reward", "the factor on sparsity in the fitness").notNegative().
				chosen(conditions, func() any { return condition.SparsityReward }),
			declare(&s.Threshold, "threshold-gene", "let agents evolve a threshold that switches small weights off").
				chosen("", func() any { return condition.Threshold }).only(standard, isStandard),
			declare(&s.From, "from", "start from the recurrent layer and weights of this `MODEL` or run").path(),
			declare(&s.Graph, "graph", "evolve within the edges of this wiring `FILE`").path(),
		},
		wiringSettings(&s.Options, &s.Graph),
		DialectSettings(&s.Dialect).only("a table as --graph", func() bool { return isWiringTable(s.Graph) }),
		Settings{
			declare(&s.Inputs, "inputs", "with --from or --graph: the input neurons (default those with most edges out)").list(),
			declare(&s.Outputs, "outputs", "with --from or --graph: the output neurons (default those with most edges in)").list(),
		}.only("--from or --graph", func() bool { return hasBody() || condition.Body.Graph != nil }),
		Settings{
			declare(&s.NoEssential, "no-essential", "skip the search for the edges that the best agent needs").extensible(),
			declare(&s.Seed, "seed", "decides all randomness but the episodes, which are the same in every run").byDefault(1),
		},
	).keeping(&s.zeros)
}

// Set gives a setting a value, as its flag would.
func (s *EvoSpec) Set(name, value string) error { return s.Settings(Catalog{}).Set(name, value) }

// MarshalJSON writes the settings that are given, by name.
func (s EvoSpec) MarshalJSON() ([]byte, error) { return s.Settings(Catalog{}).marshal() }

// UnmarshalJSON is the reverse of MarshalJSON.
func (s *EvoSpec) UnmarshalJSON(text []byte) error { return s.Settings(Catalog{}).unmarshal(text) }
