package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
)

type inspection struct {
	layers.Info
	Loss    string `json:"loss"`
	Inputs  int    `json:"inputs"`
	Outputs int    `json:"outputs"`
	Scaled  bool   `json:"standardizes_inputs,omitempty"`
	graph.Size
	Density    float64 `json:"density"`
	MeanDegree float64 `json:"mean_degree"`
	Live       int     `json:"live_neurons"`
	// Structure shows how the layers nest, and their kinds.
	Structure string            `json:"structure"`
	Layers    []layerInspection `json:"layers"`
	// Columns are those of a table that the model uses, the weightiest first.
	Columns []pruning.RankedColumn `json:"columns,omitempty"`
	// Recurrent has facts about the recurrent neurons.
	Recurrent [][2]string `json:"recurrent,omitempty"`
}

type layerInspection struct {
	Name         string  `json:"name"`
	Sources      int     `json:"sources"`
	Targets      int     `json:"targets"`
	Activation   string  `json:"activation"`
	Steps        int     `json:"steps,omitempty"`
	Series       bool    `json:"series,omitempty"`
	Kernel       [2]int  `json:"kernel,omitzero"`
	Edges        int     `json:"edges"`
	MultiplyAdds int     `json:"multiply_adds"`
	Density      float64 `json:"density"`
	Negative     float64 `json:"negative_share"`
	Auxiliary    bool    `json:"auxiliary,omitempty"`
	Frozen       bool    `json:"frozen,omitempty"`
	Quantized    bool    `json:"quantized,omitempty"`
}

func (a *app) inspect() *cobra.Command {
	return &cobra.Command{
		Use:     "inspect MODEL",
		Short:   "Show the layers, edges and columns of a model file, checkpoint or run folder",
		Example: "  coppice inspect runs/thin",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			net, err := experiment.LoadModel(args[0])
			if err != nil {
				return err
			}
			in := inspectNetwork(net)
			return a.print(in, in.show)
		},
	}
}

func inspectNetwork(net *layers.Network) inspection {
	c := net.Circuit()
	size := c.Size()
	in := inspection{
		Info: net.Info, Loss: layers.LossName(net.Loss()), Inputs: net.Inputs(), Outputs: net.Outputs(),
		Size: size, Density: size.Density(), MeanDegree: size.MeanDegree(), Live: c.Live(), Structure: structureOf(net.Layers()),
	}
	in.Recurrent, in.Columns = experiment.DescribeNeurons(net), pruning.RankColumns(net)
	_, in.Scaled = net.FeatureScaling()
	for i, l := range c.Layers {
		in.Layers = append(in.Layers, layerInspection{
			Name: l.Name, Sources: l.Wiring.Sources(), Targets: l.Wiring.Targets(), Activation: l.Activation,
			Steps: l.Steps, Series: l.Series, Kernel: l.Kernel, Edges: l.Wiring.Len(), MultiplyAdds: l.Wiring.Len() * l.Uses(),
			Density: l.Wiring.Density(), Negative: l.NegativeShare(),
			Auxiliary: l.Auxiliary, Frozen: l.Frozen, Quantized: net.Synapses()[i].IsQuantized(),
		})
	}
	return in
}

func structureOf(all []layers.Layer) string {
	return strings.Join(lists.Map(all, func(l layers.Layer) string {
		if g, ok := l.(interface{ Layers() []layers.Layer }); ok {
			return layers.KindOf(l) + "(" + structureOf(g.Layers()) + ")"
		}
		return layers.KindOf(l)
	}), ", ")
}

func (in inspection) show(w io.Writer) {
	for _, row := range [][2]string{{"model", in.Model}, {"data", in.Data}, {"loss", in.Loss}, {"structure", in.Structure}} {
		if row[1] != "" {
			fmt.Fprintf(w, "%s\t%s\n", row[0], text(row[1]))
		}
	}
	if len(in.Shape) > 1 {
		fmt.Fprintf(w, "shape\t%v\n", in.Shape)
	}
	if in.Schema.HasColumns() {
		fmt.Fprintf(w, "features\t%s\ntargets\t%s\n",
			listed(samples.ColumnNames(in.Schema.Features)), listed(samples.ColumnNames(in.Schema.Targets)))
	}
	if in.Scaled {
		fmt.Fprintln(w, "inputs\tstandardized by the model")
	}
	for _, fact := range in.Recurrent {
		fmt.Fprintf(w, "%s\t%s\n", fact[0], text(fact[1]))
	}
	if in.Classes != nil {
		fmt.Fprintf(w, "classes\t%s\n", listed(in.Classes))
	}
	fmt.Fprintf(w, "edges\t%d of %d (%.3g%%), mean degree %.1f\n", in.Edges, in.Possible, 100*in.Density, in.MeanDegree)
	sequences := slices.ContainsFunc(in.Layers, func(l layerInspection) bool { return l.Series })
	fmt.Fprintf(w, "multiply-adds\t%s\n", workOf(in.Size, sequences))
	fmt.Fprintf(w, "neurons\t%d, of which %d lie between an input and an output\n\n", in.Neurons, in.Live)
	fmt.Fprintln(w, "layer\tsize\tactivation\tedges\tdensity\tmultiply-adds\tnegative")
	for _, l := range in.Layers {
		sources := fmt.Sprint(l.Sources)
		if taps := l.Kernel[0] * l.Kernel[1]; taps > 0 {
			sources = fmt.Sprintf("%d × %d × %d", l.Sources/taps, l.Kernel[0], l.Kernel[1])
		}
		fmt.Fprintf(w, "%s\t%s → %d\t%s\t%d\t%.3g%%\t%d\t%.0f%%",
			text(l.Name), sources, l.Targets, l.Activation, l.Edges, 100*l.Density, l.MultiplyAdds, 100*l.Negative)
		if l.Series {
			fmt.Fprintf(w, "  (steps for each frame of a sequence: %d)", l.Steps)
		} else if l.Steps > 0 {
			fmt.Fprintf(w, "  (%d steps)", l.Steps)
		}
		if l.Quantized {
			fmt.Fprint(w, "  (int8)")
		}
		if l.Frozen {
			fmt.Fprint(w, "  (frozen)")
		}
		if l.Auxiliary {
			fmt.Fprint(w, "  (outside the budget)")
		}
		fmt.Fprintln(w)
	}
	in.showColumns(w)
}

// columnsShown is the number of columns whose ranking fits a terminal.
const columnsShown = 30

func (in inspection) showColumns(w io.Writer) {
	if in.Columns == nil {
		return
	}
	fmt.Fprintf(w, "\nThe model uses %d of its %d columns.\n", len(in.Columns), len(in.Schema.Features))
	if in.Columns[0].Share == 0 {
		return
	}
	fmt.Fprintln(w, "rank\tcolumn\tshare of the weight")
	for i, c := range in.Columns[:min(len(in.Columns), columnsShown)] {
		fmt.Fprintf(w, "%d\t%s\t%.3g%%\n", i+1, text(c.Name), 100*c.Share)
	}
	if len(in.Columns) > columnsShown {
		fmt.Fprintln(w, "--json has them all.")
	}
}

// listed joins the first of some names.
func listed(names []string) string { return text(suggest.Some(names)) }

// workOf tells a model's multiply-adds, and what they are counted for.
func workOf(size graph.Size, sequences bool) string {
	work := fmt.Sprintf("%d for one prediction", size.MultiplyAdds)
	if sequences {
		work = fmt.Sprintf("%d for one step of a sequence", size.MultiplyAdds)
	}
	if size.Unbudgeted > 0 {
		work += fmt.Sprintf(", and %d outside the budget", size.Unbudgeted)
	}
	return work
}
