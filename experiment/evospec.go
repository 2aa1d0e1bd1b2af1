package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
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

	zeros setting.Zeros
}

// Settings returns the declarations of the spec's fields, with the catalog's names as choices.
func (s *EvoSpec) Settings(c Catalog) setting.List {
	var env evo.Environment
	var condition evo.Config
	lookUp := func() error {
		var errs [2]error
		env, errs[0] = find("task", s.Task, c.Tasks)
		condition, errs[1] = find("condition", s.Condition, c.Conditions)
		if s.From != "" && s.Graph != "" {
			return check.Usagef("both --from and --graph are given, want one of them")
		}
		return errors.Join(errs[:]...)
	}
	const conditions, standard = "the condition's", "a condition with the standard mutations"
	hasBody := func() bool { return s.From+s.Graph != "" }
	isStandard := func() bool { return condition.Mutations == nil }
	return slices.Concat(
		setting.List{
			setting.Of(&s.Task, "task", "the environment").OneOf(slices.Sorted(maps.Keys(c.Tasks))...).ByDefault("maze"),
			setting.Of(&s.Condition, "condition", "mutations and reward").OneOf(slices.Sorted(maps.Keys(c.Conditions))...).
				ByDefault("severance").
				Then(lookUp),
			setting.Of(&s.Generations, "generations", "rounds of selection and mutation").Positive().ByDefault(evo.DefaultGenerations).Extensible(),
			setting.Of(&s.Population, "population", "agents").Positive().
				Chosen(fmt.Sprint(evo.DefaultPopulation), func() any { return cmp.Or(condition.Population, evo.DefaultPopulation) }),
			setting.Of(&s.Neurons, "neurons", "of each agent, with its inputs and outputs").Positive().
				Chosen("16", func() any { return cmp.Or(condition.Neurons, evo.DefaultNeurons(env.Task())) }).
				Only("a new body, and no --from or --graph", func() bool { return !hasBody() && condition.Body.Graph == nil }),
			setting.Of(&s.Rate, "mutation-rate", "the deviation of weight mutations at the start").Probability().
				Chosen(conditions, func() any { return max(cmp.Or(condition.Rate, evo.DefaultRate), 0) }),
			setting.Of(&s.Sever, "sever", "each edge's probability of being severed").Probability().
				Chosen(conditions, func() any { return condition.Sever }).Only(standard, isStandard),
			setting.Of(&s.Reconnect, "reconnect", "each severed edge's probability of returning").Probability().
				Chosen(conditions, func() any { return condition.Reconnect }).
				Only("--sever above 0", func() bool {
					return isStandard() && (s.Sever > 0 || s.Reconnect == 0 || s.Reconnect == condition.Reconnect)
				}),
			setting.Of(&s.SparsityReward, "sparsity-reward", "the factor on sparsity in the fitness").NotNegative().
				Chosen(conditions, func() any { return condition.SparsityReward }),
			setting.Of(&s.Threshold, "threshold-gene", "let agents evolve a threshold that switches small weights off").
				Chosen("", func() any { return condition.Threshold }).Only(standard, isStandard),
			setting.Of(&s.From, "from", "start from the recurrent layer and weights of this `MODEL` or run").Path(),
			setting.Of(&s.Graph, "graph", "evolve within the edges of this wiring `FILE`").Path(),
		},
		setting.Wiring(&s.Options, &s.Graph).Without("neurons", "group-column", "inhibitory"), // here --neurons is a number
		setting.Dialect(&s.Dialect).Only("a table as --graph", func() bool { return setting.IsWiringTable(s.Graph) }),
		setting.List{
			setting.Of(&s.Inputs, "inputs", "with --from or --graph: the input neurons (default those with most edges out)").WithCommas(),
			setting.Of(&s.Outputs, "outputs", "with --from or --graph: the output neurons (default those with most edges in)").WithCommas(),
		}.Only("--from or --graph", func() bool { return hasBody() || condition.Body.Graph != nil }),
		setting.List{
			setting.Of(&s.NoEssential, "no-essential", "skip the search for the edges that the best agent needs").Extensible(),
			setting.Of(&s.Seed, "seed", "decides all randomness but the episodes, which are the same in every run").ByDefault(1),
		},
	).Keeping(&s.zeros)
}

// Set gives a setting a value, as its flag would.
func (s *EvoSpec) Set(name, value string) error { return s.Settings(Catalog{}).Set(name, value) }

// MarshalJSON writes the settings that are given, by name.
func (s EvoSpec) MarshalJSON() ([]byte, error) { return s.Settings(Catalog{}).Marshal() }

// UnmarshalJSON is the reverse of MarshalJSON.
func (s *EvoSpec) UnmarshalJSON(text []byte) error { return s.Settings(Catalog{}).Unmarshal(text) }
