package setting

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/runs"
)

// This file has the settings that several commands take.

// None is the value that switches off a setting which names something, such as a strategy or a null model.
const None = "none"

// Activations returns the names to offer for an activation.
func Activations() []string { return kernel.ActivationNames(nil) }

// Spread declares how layers share a budget. See [ParseSpread].
func Spread(spread *string) *Setting {
	return Of(spread, "spread", "how layers share the budget; or a density for each, as in 0.01:0.11:1").
		Named("global", "uniform", "erdos-renyi").Checked(func() error { _, err := ParseSpread(*spread); return err })
}

// PixelMax declares the range of the pixels in a table of images, or in pictures of 16 bits.
func PixelMax(white *float64) *Setting {
	return Of(white, "pixel-max",
		"table of images, or pictures of 16 bits: the value of white (default as the values show)").Positive().About(Pictures)
}

// Dialect declares how a table is written.
func Dialect(d *datasets.Dialect) List {
	check := func() error { return d.Check() }
	return List{
		Of(&d.Header, "header", "a table's first row, below any title, names the columns").Checked(check),
		Of(&d.NoHeader, "no-header", "a table's first row is data"),
		Of(&d.Separator, "separator", "the `CHARACTER` between cells, or comma, semicolon, tab or space").WithCommas().Checked(check),
		Of(&d.Decimal, "decimal", "the decimal `MARK`, point or comma; the other may separate thousands").WithCommas().Checked(check),
	}.About(TableText)
}

// WiringAndDialect declares how to read a wiring file.
func WiringAndDialect(o *graphfile.Options) List {
	return slices.Concat(Wiring(o, new(string)), List{Columns(&o.ColumnKinds, "wiring file").About(Wirings)}, Dialect(&o.Dialect))
}

// Wiring declares how to read the wiring file at a path, but for its dialect and the kinds of its columns.
func Wiring(o *graphfile.Options, path *string) List {
	return slices.Concat(
		List{
			Of(&o.Sheet, "sheet", "the sheet of a workbook, or the matrix in a .mat or .npz file").
				Only("a workbook, .mat or .npz file as --graph", func() bool {
					return slices.Contains([]string{files.Workbook, files.MATLAB, files.NumPyArchive}, files.FormatOfName(*path))
				}),
			Of(&o.Synapses, "synapses", "the type to keep").OneOf("chemical", "electrical", "all").ByDefault("chemical"),
			Of(&o.MatrixRows, "matrix-rows", "what a matrix's rows are (default as headed, or sources)").
				OneOf("sources", "targets"),
			Of(&o.Undirected, "undirected", "each edge runs both ways"),
			Of(&o.Weight, "weight-column", "the name or number of the weights' column, or none"),
			Of(&o.TwinIDs, "twin-ids", "what becomes of ids such as AVAL and aval, or 7 and 007").
				OneOf("apart", "merged"),
			Of(&o.MinSynapses, "min-synapses",
				"leave out the edges whose weight, of either sign, has a smaller magnitude").Positive(),
			Of(&o.Neurons, "neurons", "a table of its neurons, with their cell types and transmitters, "+
				"or a list of names for a matrix's rows; several `FILES` with commas").
				WithCommas().Checked(func() error { return absolute(&o.Neurons) }),
			Of(&o.IDColumn, "id-column", "the `COLUMNS` of --neurons that have the ids").WithCommas(),
			Of(&o.SignColumn, "sign-column", "the `COLUMN` of signs, or none (default sign)"),
			Of(&o.TransmitterColumn, "transmitter-column",
				"the `COLUMN` of transmitters, or none (default one such as nt_type)"),
			Of(&o.Group, "group-column",
				"the `COLUMN` or node attribute that has the groups (default one such as cell_type)"),
			Of(
				&o.Inhibitory,
				"inhibitory",
				"the `TRANSMITTERS` that inhibit, or none (default "+graphfile.DefaultInhibitory+")",
			).WithCommas(),
			Of(&o.Only, "only", "keep only these `NEURONS`: names, groups, column=label or prefix*, with commas").WithCommas(),
		}.Only("a wiring file as --graph", func() bool { return *path != "" && !runs.IsModel(*path) }),
		List{
			Of(&o.Source, "source-column", "the name or number of the sources' column"),
			Of(&o.Target, "target-column", "the name or number of the targets' column"),
			Of(&o.Layout, "layout", "for a table that could be either").OneOf("edges", "matrix"),
		}.Only("a table as --graph", func() bool { return IsWiringTable(*path) }),
	).About(Wirings)
}

// absolute makes each path of a list absolute, so that a run can be resumed from any folder.
func absolute(list *string) (err error) {
	paths := graphfile.Paths(*list)
	for i := 0; i < len(paths) && err == nil; i++ {
		paths[i], err = filepath.Abs(paths[i])
	}
	if *list = strings.Join(paths, ","); len(paths) > 1 && len(graphfile.Paths(*list)) != len(paths) {
		return fmt.Errorf("--neurons is %q, want paths without commas in a list", *list)
	}
	return err
}

// Without returns the list without the settings of some names.
func (all List) Without(names ...string) List {
	return slices.DeleteFunc(slices.Clone(all), func(s *Setting) bool { return slices.Contains(names, s.Name) })
}

// IsWiringTable reports whether a path names a wiring in a table.
func IsWiringTable(path string) bool {
	format := files.FormatOfName(path)
	return path != "" && !runs.IsModel(path) && (format == files.Text || format == files.Workbook || format == files.Columnar)
}

// ParseSpread returns the spread that a value of --spread names, which is nil for global.
func ParseSpread(name string) (graph.Spread, error) {
	named := map[string]graph.Spread{"": nil, "global": nil, "uniform": graph.Uniform, "erdos-renyi": graph.ErdosRenyi}
	if spread, ok := named[strings.ToLower(name)]; ok {
		return spread, nil
	}
	if densities := ParseNumbers(name); densities != nil {
		return graph.PerLayer(densities...), nil
	}
	return nil, check.Usagef("--spread is %q, want global, uniform, erdos-renyi, or a density for each layer, as in 0.01:0.11:1", name)
}

// ParseNumbers returns the numbers of a list such as 1:0.5, or nil if it is none.
func ParseNumbers(list string) (numbers []float64) {
	for part := range strings.SplitSeq(list, ":") {
		number, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
