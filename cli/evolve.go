package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/experiment"
)

func (a *app) evolve() *cobra.Command {
	var spec experiment.EvoSpec
	var folder experiment.Folder
	cmd := &cobra.Command{
		Use:   "evolve",
		Short: "Evolve a sparse agent, and analyze the best one",
		Long: `Evolve a sparse agent, and analyze the best one. Without flags: the maze of
Gerum et al. 2020 with severance, 1000 agents of 16 neurons, 5000 generations.`,
		Example: `  coppice evolve --condition severance --generations 1000 --out runs/maze
  coppice evolve --task cart-pole --generations 30
  coppice evolve --from runs/worm --task cart-pole --population 100 --generations 50`,
		Args: cobra.NoArgs,
	}
	a.evolutionFlags(cmd, &spec)
	folderFlags(cmd.Flags(), &folder)
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := resumeSpec(cmd.Flags(), folder, &spec, experiment.ReadEvoSpec); err != nil {
			return err
		}
		if err := checkZeros(cmd.Flags()); err != nil {
			return err
		}
		return a.runEvolution(cmd.Context(), spec, folder)
	}
	return cmd
}

func (a *app) evolutionFlags(cmd *cobra.Command, s *experiment.EvoSpec) {
	f := cmd.Flags()
	choice(cmd, &s.Task, "task", "the environment (default maze)", slices.Sorted(maps.Keys(a.catalog.Tasks)))
	choice(cmd, &s.Condition, "condition", "mutations and reward (default severance)", slices.Sorted(maps.Keys(a.catalog.Conditions)))
	f.IntVar(&s.Generations, "generations", 0, "rounds of selection and mutation (default 5000)")
	f.IntVar(&s.Population, "population", 0, "agents (default 1000)")
	f.IntVar(&s.Neurons, "neurons", 0, "of each agent, with its inputs and outputs (default 16)")
	f.Float64Var(&s.Rate, "mutation-rate", 0, "the deviation of weight mutations at the start (default the condition's)")
	f.Float64Var(&s.Sever, "sever", 0, "each edge's probability of being severed (default the condition's)")
	f.Float64Var(&s.Reconnect, "reconnect", 0, "each severed edge's probability of returning (default the condition's)")
	f.Float64Var(&s.SparsityReward, "sparsity-reward", 0, "the factor on sparsity in the fitness (default the condition's)")
	f.BoolVar(&s.Threshold, "threshold-gene", false, "let agents evolve a threshold that switches small weights off")
	f.StringVar(&s.From, "from", "", "start from the recurrent layer and weights of this `MODEL` or run")
	f.StringVar(&s.Graph, "graph", "", "evolve within the edges of this wiring `FILE`")
	wiringFlags(cmd, &s.Options)
	f.StringVar(&s.Inputs, "inputs", "", "with --from or --graph: the input neurons (default those with most edges out)")
	f.StringVar(&s.Outputs, "outputs", "", "with --from or --graph: the output neurons (default those with most edges in)")
	f.BoolVar(&s.NoEssential, "no-essential", false, "skip the search for the edges that the best agent needs")
	f.Uint64Var(&s.Seed, "seed", 1, "decides all randomness but the episodes, which are the same in every run")
}

func (a *app) runEvolution(ctx context.Context, spec experiment.EvoSpec, folder experiment.Folder) error {
	bar, total := a.newProgress(), cmp.Or(spec.Generations, evo.DefaultGenerations)
	r, err := a.catalog.Evolve(ctx, spec, experiment.Options{
		Folder: folder, Threads: a.threads, OnGraph: bar.showGraph,
		OnEssential: func(tried, edges int) { bar.update("edges tried for being essential", int64(tried), int64(edges)) },
		OnGeneration: func(g evo.Generation) {
			if g.Validated && (g.Number == 1 || g.Number%250 == 0) {
				bar.line("generation %*d/%d  best agent: training %.1f  validation %.1f  sparsity %.2f",
					len(fmt.Sprint(total)), g.Number, total, g.Best.Training, g.Best.Validation, g.Best.Sparsity)
			}
			bar.update("generations", int64(g.Number), int64(total))
		},
	})
	bar.clear()
	if err != nil {
		return withCheckpoint(err, r.Dir)
	}
	beside := func(score, optimum float64) string {
		if optimum == 0 {
			return fmt.Sprintf("%.1f", score)
		}
		return fmt.Sprintf("%.1f, of an optimum of %.1f", score, optimum)
	}
	return a.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "training score\t%s\n", beside(r.TrainDistance, r.TrainOptimum))
		fmt.Fprintf(w, "validation score\t%s\n", beside(r.ValidationDistance, r.ValidationOptimum))
		if spec.From+spec.Graph != "" {
			fmt.Fprintf(w, "input neurons\t%s\n", strings.Join(r.InputNeurons, ", "))
			fmt.Fprintf(w, "output neurons\t%s\n", strings.Join(r.OutputNeurons, ", "))
		}
		fmt.Fprintf(w, "edges\t%d (sparsity %.2f), %.0f%% inhibitory\n", r.Edges, r.Sparsity, 100*r.InhibitoryShare)
		if e := r.Essential; e != nil {
			fmt.Fprintf(w, "essential edges\t%d, which score %.1f and %.1f\n", r.EssentialEdges, e.Training, e.Validation)
		}
		if r.MsPerGeneration > 0 {
			fmt.Fprintf(w, "time\t%.1f ms a generation on %s kernels, to generation %d\n", r.MsPerGeneration, r.Kernel, r.Generations)
		}
		fmt.Fprintf(w, "model and pictures\t%s\n", r.Dir)
	})
}
