package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/onnx"
)

type prediction struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`   // in a table, from 1
	Series string `json:"series,omitempty"` // its id in a table
	Step   int    `json:"step,omitempty"`   // of a sequence with an output for each, from 1
	Image  *int   `json:"image,omitempty"`  // in an IDX file, from 0
	layers.Answer
	Inverted bool `json:"inverted,omitempty"`
	Resized  bool `json:"resized,omitempty"`

	has16Bits bool
}

func (a *app) predict() *cobra.Command {
	var keepColors, asCSV bool
	var raw string
	var reading datasets.ReadOptions
	cmd := &cobra.Command{
		Use:   "predict MODEL FILE...",
		Short: "Predict for the rows of tables, for pictures, or for IDX files; or continue a text",
		Long: `Predict for the rows of tables, for pictures, or for the images in IDX files.

A table's columns are matched by name, and scaled as in training. A picture is
scaled to the model's size. MNIST and Fashion-MNIST are light on dark, so for their
models a picture with a light border is inverted. The output says so.

A model of text takes no file, and continues a --prompt.

With --raw, FILE is an .npz file with an array for each of the model's inputs, by its
name. A model from ONNX then computes just what its file does. MODEL may be an .onnx file.`,
		Example: `  coppice predict runs/thin seven.png
  coppice predict runs/pumps today.csv --csv > predictions.csv
  coppice predict runs/plays --prompt "ROMEO:"
  coppice predict detector.onnx inputs.npz --raw outputs.npz`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().BoolVar(&keepColors, "no-invert", false, "never invert a picture")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print a table with every output")
	cmd.Flags().BoolVar(&reading.AcceptUnseen, "accept-unseen", false, "table: accept gaps and categories that training never saw")
	tableFlags := append(withoutPixelMax(readFlags(cmd, &reading)), "accept-unseen")
	continueText := a.textFlags(cmd)
	cmd.Flags().StringVar(&raw, "raw", "", "take named arrays, and write the graph's own outputs to this .npz `FILE`")
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		forSamples := append([]string{"csv", "no-invert", "pixel-max", "prompt"}, tableFlags...)
		unused := cmp.Or(needs(cmd, raw != "", "--raw", "overwrite"), needs(cmd, raw == "", "a run without --raw", forSamples...))
		if unused != nil {
			return unused
		}
		if raw != "" {
			if len(args) != 2 {
				return check.Usagef("there are %d files after the model, want one with --raw", len(args)-1)
			}
			if err := out.check(raw); err != nil {
				return err
			}
			return a.predictRaw(args[0], args[1], raw)
		}
		if isDone, err := continueText(args); isDone {
			return err
		}
		if asCSV && a.json {
			return check.Usagef("both --csv and --json are given, want one of them")
		}
		net, err := a.loadOrImport(args[0])
		if err != nil {
			return err
		}
		if net.Info.Text {
			return check.Usagef("%s is a model of text: want --prompt, and no file", args[0])
		}
		net.Threads = a.threads
		format := datasets.FormatFor(net.Schema(), learnedFrom(net))
		format.PixelMax = cmp.Or(reading.PixelMax, format.PixelMax)
		format.DarkGround = format.DarkGround && !keepColors
		isTable := func(path string) bool { return isTableFor(net, path) }
		hasTables := slices.ContainsFunc(args[1:], isTable)
		hasPictures := slices.ContainsFunc(args[1:], func(path string) bool { return !isTable(path) })
		err = cmp.Or(needs(cmd, hasTables, "a table", tableFlags...), needs(cmd, hasPictures, "a picture", "no-invert"))
		if err != nil {
			return err
		}
		var all []prediction
		notes := map[string][]string{}
		for _, path := range args[1:] {
			var predictions []prediction
			if isTable(path) {
				predictions, notes[path], err = predictTable(cmd.Context(), net, path, reading)
			} else {
				predictions, notes[path], err = predictPictures(net, format, path)
			}
			if err != nil {
				return err
			}
			all = append(all, predictions...)
			a.showNotes(path, notes[path])
		}
		has16Bits := slices.ContainsFunc(all, func(p prediction) bool { return p.has16Bits })
		if err := needs(cmd, hasTables || has16Bits, "a table, or a picture of 16 bits", "pixel-max"); err != nil {
			return err
		}
		if asCSV {
			return writePredictions(a.stdout, net, all)
		}
		return a.print(map[string]any{"outputs": outputNames(net), "predictions": all, "notes": notes}, func(w io.Writer) {
			for _, p := range all {
				p.show(w)
			}
		})
	}
	return cmd
}

// loadOrImport reads a model or, with the defaults of coppice import, an ONNX file.
func (a *app) loadOrImport(path string) (*layers.Network, error) {
	if !isONNX(path) {
		return experiment.LoadModel(path)
	}
	net, err := onnx.Import(path, onnx.Options{})
	if err == nil {
		a.showNotes(path, net.Info.Notes)
	}
	return net, err
}

// withoutPixelMax returns those of the flags for reading that pictures have no use for.
func withoutPixelMax(flags []string) []string {
	return lists.Filter(flags, func(name string) bool { return name != "pixel-max" })
}

func predictTable(ctx context.Context, net *layers.Network, path string, o datasets.ReadOptions) ([]prediction, []string, error) {
	rows, err := datasets.ReadRows(ctx, net.Schema(), path, o)
	if err != nil {
		return nil, nil, err
	}
	outputs, err := net.PredictSet(ctx, rows.Set)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	all := make([]prediction, len(outputs))
	for i, place := range rows.Places() {
		all[i] = prediction{File: path, Line: place.Line, Step: place.Step, Series: place.Series, Answer: net.Interpret(outputs[i])}
	}
	if heldOut := lists.Filter(net.Schema().Targets, func(c samples.Column) bool { return c.HeldOut }); heldOut != nil {
		rows.Notes = append(rows.Notes, "the model has not learned the units of its held-out targets, so only the shapes of these count: "+
			suggest.Some(samples.ColumnNames(heldOut)))
	}
	return all, rows.Notes, nil
}

func predictPictures(net *layers.Network, format datasets.PictureFormat, path string) ([]prediction, []string, error) {
	pictures, err := format.ReadAll(path)
	if err != nil {
		return nil, nil, err
	}
	outputs, err := net.Predict(lists.Map(pictures, func(p datasets.Picture) []float32 { return p.Features }))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	all := make([]prediction, len(outputs))
	var notes []string
	for i, p := range pictures {
		all[i] = prediction{File: path, Answer: net.Interpret(outputs[i]), Inverted: p.Inverted, Resized: p.Resized}
		all[i].has16Bits = p.Has16Bits
		if len(pictures) > 1 {
			all[i].Image = &i
		}
		if p.Clipped {
			notes = append(notes, fmt.Sprintf("clipped the values above white, which is %v", format.PixelMax))
		} else if p.Has16Bits && format.PixelMax == 0 {
			notes = append(notes, "read only the top 8 of its 16 bits, as the model stores no value of white for them; "+
				"--pixel-max gives one")
		}
	}
	return all, notes, nil
}

func outputNames(net *layers.Network) []string {
	targets := net.Schema().Targets
	if classes := targets[0].Categories; classes != nil {
		return classes[max(0, len(classes)-net.Outputs()):] // a binary network's output is that of the second
	}
	return samples.ColumnNames(targets)
}

// place says where in its file a prediction's sample is.
func (p prediction) place() string {
	if p.Image != nil {
		return strconv.Itoa(*p.Image)
	} else if p.Line > 0 {
		return strconv.Itoa(p.Line)
	}
	return ""
}

func writePredictions(out io.Writer, net *layers.Network, all []prediction) error {
	rows := [][]string{append([]string{"file", "line", "label"}, outputNames(net)...)}
	for _, p := range all {
		rows = append(rows, append([]string{p.File, p.place(), p.Label}, lists.Map(p.Outputs, func(v float32) string { return fmt.Sprint(v) })...))
	}
	for i := range rows {
		rows[i] = lists.Map(rows[i], table.Guard)
		if all[0].Label == "" {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
		series, step := "series", "step"
		if i > 0 {
			series, step = table.Guard(all[i-1].Series), strconv.Itoa(all[i-1].Step)
		}
		if all[0].Step > 0 {
			rows[i] = slices.Insert(rows[i], 2, step)
		}
		if all[0].Series != "" {
			rows[i] = slices.Insert(rows[i], 2, series)
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}

func (p prediction) show(w io.Writer) {
	fmt.Fprint(w, strings.TrimSuffix(text(p.File)+":"+p.place(), ":"))
	if p.Series != "" {
		fmt.Fprintf(w, "\t%s", text(p.Series))
	}
	if p.Step > 0 {
		fmt.Fprintf(w, "\tstep %d", p.Step)
	}
	if p.Label != "" {
		fmt.Fprintf(w, "\t%s\t%.1f%%", text(p.Label), 100*p.Probability)
	} else {
		for _, v := range p.Outputs {
			fmt.Fprintf(w, "\t%.6g", v)
		}
	}
	if p.Inverted {
		fmt.Fprint(w, "\tinverted")
	}
	if p.Resized {
		fmt.Fprint(w, "\tresized")
	}
	fmt.Fprintln(w)
}

// text quotes a user's text if it has characters that a terminal would act on.
func text(s string) string {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}
