package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/plots"
)

func (a *app) graph() *cobra.Command {
	return group("graph", "Measure, convert, generate and draw wirings", a.graphStats(), a.graphConvert(), a.graphGenerate(), a.graphDraw())
}

// A graphInput reads a graph as the flags say.
type graphInput struct {
	options   graphfile.Options
	strongest int
	signed    bool
}

func newGraphInput(cmd *cobra.Command) *graphInput {
	in := new(graphInput)
	addSettings(cmd, setting.WiringAndDialect(&in.options)...)
	cmd.Flags().IntVar(&in.strongest, "strongest", 0, "keep this many edges, those with the largest absolute weights")
	cmd.Flags().BoolVar(&in.signed, "signed", false, "--strongest counts negative weights as small, as for correlations")
	return in
}

func (in *graphInput) read(cmd *cobra.Command, path string) (*graph.Graph, graphfile.Summary, error) {
	err := cmp.Or(positive(cmd.Flags(), "strongest"), needs(cmd, in.strongest != 0, "--strongest", "signed"))
	if err != nil {
		return nil, graphfile.Summary{}, err
	}
	g, summary, err := experiment.LoadGraph(cmd.Context(), path, in.options)
	if err != nil || in.strongest == 0 {
		return g, summary, err
	}
	keep, measure := g.Strongest, "absolute"
	if in.signed {
		keep, measure = g.Largest, "signed"
	}
	summary.Notes = append(summary.Notes,
		fmt.Sprintf("kept the %d of %d edges with the largest %s weights", in.strongest, g.Wiring.Len(), measure))
	g, err = keep(in.strongest)
	return g, summary, check.Usage(err)
}

func (a *app) printWritten(path string, g *graph.Graph, summary graphfile.Summary) error {
	result := map[string]any{"file": path, "nodes": g.Len(), "edges": g.Wiring.Len(), "repeats": summary.Repeats, "notes": summary.Notes}
	return a.print(result, func(w io.Writer) {
		if summary.Format != "" {
			showSummary(w, summary)
		}
		fmt.Fprintf(w, "wrote\t%s: %d neurons, %d edges\n", text(path), g.Len(), g.Wiring.Len())
	})
}

func (a *app) graphConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "convert FILE OUTPUT",
		Short:   "Write a wiring or a model's edges as .csv, .tsv, .graphml, .mtx or .dot, gzipped or not",
		Example: "  coppice graph convert connectome.xlsx connectome.graphml --sheet 'male chemical'",
		Args:    cobra.ExactArgs(2),
	}
	in, out := newGraphInput(cmd), newOutputFile(cmd)
	shuffle := cmd.Flags().Bool("shuffle", false, "write the null model: random edges with the same degrees")
	randomSeed := cmd.Flags().Uint64("seed", 1, "decides all randomness")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(needs(cmd, *shuffle, "--shuffle", "seed"), out.check(args[1])); err != nil {
			return err
		}
		g, summary, err := in.read(cmd, args[0])
		if err == nil && *shuffle {
			g, err = g.Shuffled(seed.Stream(*randomSeed, "shuffle"))
		}
		if err != nil {
			return err
		}
		if err := graphfile.Write(args[1], g); err != nil {
			return err
		}
		summary.Notes = append(summary.Notes, lostIn(files.Extension(args[1]), g)...)
		return a.printWritten(args[1], g, summary)
	}
	return cmd
}

// lostIn tells what a format does not keep of a wiring.
func lostIn(extension string, g *graph.Graph) (notes []string) {
	if g.Groups != nil && extension != ".graphml" && extension != ".mtx" {
		notes = append(notes, "this format has no place for the neurons' groups; .graphml has")
	}
	if g.Labels != nil {
		notes = append(notes, "the file has no transmitters or other columns of the neurons; "+
			"for those, read the original again, or give them as --neurons")
	}
	if slices.Contains(g.Weights, 0) {
		notes = append(notes, "some edges have the weight 0, and the file is read back without them")
	}
	return notes
}

func (a *app) graphDraw() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "draw FILE PICTURE",
		Short:   "Draw a wiring or a model's edges into a .png or .svg file",
		Example: "  coppice graph draw wiring.csv wiring.png",
		Args:    cobra.ExactArgs(2),
	}
	in, out := newGraphInput(cmd), newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := out.check(args[1]); err != nil {
			return err
		}
		g, summary, err := in.read(cmd, args[0])
		if err != nil {
			return err
		}
		if !runs.IsModel(args[0]) { // whose weights have their own signs
			g = g.Signed()
		}
		if err := plots.Wiring(cmd.Context(), args[1], g); err != nil {
			return err
		}
		return a.printWritten(args[1], g, summary)
	}
	return cmd
}

type graphReport struct {
	graph.Stats
	graphfile.Summary
	Groups map[string]int `json:"groups,omitempty"`
	// Distances counts the neurons at each distance from the outputs, from 0.
	Distances []int `json:"distances_to_outputs,omitempty"`
	NoPath    *int  `json:"no_path_to_outputs,omitempty"`
}

func (a *app) graphStats() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stats FILE",
		Short:   "Measure a wiring or a model's edges",
		Example: "  coppice graph stats male_chem.csv --outputs 'BODYWALL MUSCLES,MALE MUSCLES'",
		Args:    cobra.ExactArgs(1),
	}
	in := newGraphInput(cmd)
	outputs := cmd.Flags().String("outputs", "", "count distances to these neurons: names, groups or prefix*, with commas")
	randomSeed := cmd.Flags().Uint64("seed", 1, "decides the random graphs that small-worldness compares with")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		g, summary, err := in.read(cmd, args[0])
		if err != nil {
			return err
		}
		r := graphReport{Summary: summary, Groups: map[string]int{}}
		for _, group := range g.Groups {
			r.Groups[cmp.Or(group, "without a group")]++
		}
		if *outputs != "" {
			targets, err := g.Select(table.SplitNames(*outputs)...)
			if err != nil {
				return check.Usagef("--outputs: %w", err)
			}
			r.countDistances(g.DistancesTo(targets...))
		}
		if g.Wiring.Len() > 1e6 {
			fmt.Fprintf(a.stderr, "read %d neurons and %d edges; measuring paths\n", g.Len(), g.Wiring.Len())
		}
		if r.Stats, err = g.Stats(cmd.Context(), seed.Stream(*randomSeed, "stats")); err != nil {
			return err
		}
		return a.print(r, r.show)
	}
	return cmd
}

func (r *graphReport) countDistances(distances []int) {
	counts := make([]int, slices.Max(distances)+2)
	for _, d := range distances {
		counts[d+1]++
	}
	r.NoPath, r.Distances = &counts[0], counts[1:]
}

func counted(counts map[string]int) (parts []string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], text(name)))
	}
	return parts
}

func showSummary(w io.Writer, s graphfile.Summary) {
	fmt.Fprintf(w, "read\t%s, %d records", s.Format, s.Records)
	if s.Types != nil {
		fmt.Fprintf(w, " (%s), %d left out", strings.Join(counted(s.Types), ", "), s.Skipped)
	}
	fmt.Fprintf(w, ", %d repeated edges summed\n", s.Repeats)
	for _, note := range s.Notes {
		fmt.Fprintf(w, "note\t%s\n", text(note))
	}
}

func (r graphReport) show(w io.Writer) {
	showSummary(w, r.Summary)
	fmt.Fprintf(w, "neurons\t%d, of which %d isolated\n", r.Nodes, r.Isolated)
	fmt.Fprintf(w, "edges\t%d between %d pairs; %d loops, %d negative; weights sum to %.10g\n", r.Edges, r.Pairs, r.Loops, r.Negative, r.WeightSum)
	fmt.Fprintf(w, "degree\tmean %.2f, largest %d in and %d out; density %.3g\n", r.MeanDegree, r.MaxInDegree, r.MaxOutDegree, r.Density)
	fmt.Fprintf(w, "clustering\t%.4f\n", r.Clustering)
	fmt.Fprintf(w, "shortest paths\tmean %.3f, longest %d, between %.1f%% of ordered pairs", r.Paths.Mean, r.Paths.Longest, 100*r.Paths.Reachable)
	if r.Paths.Sampled {
		fmt.Fprint(w, " (from a sample)")
	}
	fmt.Fprintf(w, "\nsmall-worldness\t%.2f\n", r.SmallWorldness)
	fmt.Fprintf(w, "weak components\t%d, the largest with %d neurons (%.1f%%)\n",
		r.WeakComponents, r.LargestWeak, 100*float64(r.LargestWeak)/float64(r.Nodes))
	fmt.Fprintf(w, "strong components\t%d, the largest with %d neurons\n", r.StrongComponents, r.LargestStrong)
	if r.NoPath != nil {
		fmt.Fprintf(w, "distance to outputs\t%v neurons at 0, 1, …; %d without a path\n", r.Distances, *r.NoPath)
	}
	for _, group := range counted(r.Groups) {
		fmt.Fprintf(w, "group\t%s\n", group)
	}
}
