package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/internal/setting"
)

func (a *app) graphGenerate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate KIND OUTPUT",
		Short: "Write a random directed wiring",
		Long: `Write a random directed wiring without loops. The kinds:

  gnm           exactly the budget's edges
  gnp           each edge by chance, the budget's edges on average
  small-world   Watts-Strogatz: a ring of neighbors, some of its edges moved
  scale-free    Barabási-Albert, with the whole mean degree nearest to the budget`,
		Example:   "  coppice graph generate small-world ring.csv --nodes 1194 --mean-degree 22",
		Args:      cobra.ExactArgs(2),
		ValidArgs: []string{"gnm", "gnp", "small-world", "scale-free"},
	}
	var size experiment.Budget
	addSettings(cmd, lists.Filter(size.Settings(), func(s *setting.Setting) bool { return s.Name != "multiply-adds" })...)
	nodes := cmd.Flags().Int("nodes", 0, "the number of neurons")
	rewiring := cmd.Flags().Float64("rewire", 0.1, "small-world: the probability that an edge is moved")
	randomSeed := cmd.Flags().Uint64("seed", 1, "decides all randomness")
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(needs(cmd, args[0] == "small-world", "the kind small-world", "rewire"), out.check(args[1])); err != nil {
			return err
		}
		wiring, err := generate(args[0], *nodes, size, *rewiring, seed.Stream(*randomSeed, "wiring"))
		if err != nil {
			return check.Usage(err)
		}
		g := &graph.Graph{Wiring: wiring}
		if err := graphfile.Write(args[1], g); err != nil {
			return err
		}
		return a.printWritten(args[1], g, graphfile.Summary{})
	}
	return cmd
}

func generate(kind string, n int, size experiment.Budget, rewiring float64, rng *rand.Rand) (*graph.Wiring, error) {
	budget, err := size.Value()
	if err != nil {
		return nil, err
	}
	if n < 2 || n > graphfile.MaxNeurons {
		return nil, fmt.Errorf("--nodes is %d, want 2 to %d", n, graphfile.MaxNeurons)
	}
	if budget.IsZero() {
		return nil, errors.New("the size is missing: want --edges, --mean-degree or --density")
	}
	edges, err := budget.Count(n*(n-1), n)
	if err != nil {
		return nil, err
	}
	const edgeBytes = 100 // with its line in the file
	if err := memory.Check(fmt.Sprintf("generating %d edges", edges), edgeBytes*float64(edges+n)); err != nil {
		return nil, err
	}
	switch kind {
	case "gnm":
		return graph.GNM(n, edges, rng)
	case "gnp":
		return graph.GNP(n, float64(edges)/float64(n*(n-1)), rng)
	case "small-world":
		return graph.WattsStrogatz(n, edges, rewiring, rng)
	case "scale-free":
		return graph.BarabasiAlbert(n, int(math.Round(float64(edges)/float64(n))), rng)
	}
	return nil, fmt.Errorf("the kind is %q, want gnm, gnp, small-world or scale-free", kind)
}
