package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/layers"
)

type prediction struct {
	File     string    `json:"file"`
	Image    *int      `json:"image,omitempty"` // in an IDX file, from 0
	Class    int       `json:"class"`
	Label    string    `json:"label"`
	Outputs  []float32 `json:"outputs"`
	Inverted bool      `json:"inverted,omitempty"`
	Resized  bool      `json:"resized,omitempty"`
}

func (a *app) predict() *cobra.Command {
	var keepColors bool
	cmd := &cobra.Command{
		Use:   "predict MODEL FILE...",
		Short: "Classify PNG or JPEG pictures, or the images in IDX files",
		Long: `Classify PNG or JPEG pictures, or the images in IDX files (*-ubyte, *.idx, gzipped or not).

A picture is scaled to the model's size. MNIST and Fashion-MNIST are light on dark,
so for their models a picture with a light border is inverted. The output says so.`,
		Example: "  coppice predict runs/thin seven.png",
		Args:    cobra.MinimumNArgs(2),
	}
	cmd.Flags().BoolVar(&keepColors, "no-invert", false, "never invert a picture")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		net, err := experiment.LoadModel(args[0])
		if err != nil {
			return err
		}
		net.Threads = a.threads
		format := datasets.FormatOf(net.Info.Data, net.Info.Shape)
		format.DarkGround = format.DarkGround && !keepColors
		var all []prediction
		for _, path := range args[1:] {
			predictions, err := predictFile(net, format, path)
			if err != nil {
				return err
			}
			all = append(all, predictions...)
		}
		return a.print(map[string]any{"predictions": all}, func(w io.Writer) {
			for _, p := range all {
				p.show(w, net.Loss())
			}
		})
	}
	return cmd
}

func predictFile(net *layers.Network, format datasets.PictureFormat, path string) ([]prediction, error) {
	pictures, err := format.ReadAll(path)
	if err != nil {
		return nil, err
	}
	rows := make([][]float32, len(pictures))
	for i, p := range pictures {
		rows[i] = p.Features
	}
	outputs, err := net.Predict(rows)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	predictions := make([]prediction, len(outputs))
	for i, row := range outputs {
		class := slices.Index(row, slices.Max(row))
		p := prediction{File: path, Class: class, Label: strconv.Itoa(class), Outputs: row, Inverted: pictures[i].Inverted, Resized: pictures[i].Resized}
		if net.Info.Classes != nil {
			p.Label = net.Info.Classes[class]
		}
		if len(outputs) > 1 {
			p.Image = &i
		}
		predictions[i] = p
	}
	return predictions, nil
}

func (p prediction) show(w io.Writer, loss layers.Loss) {
	fmt.Fprint(w, text(p.File))
	if p.Image != nil {
		fmt.Fprintf(w, "[%d]", *p.Image)
	}
	if loss == layers.CrossEntropy {
		fmt.Fprintf(w, "\t%s\t%.1f%%", text(p.Label), 100*p.Outputs[p.Class])
	} else {
		fmt.Fprintf(w, "\t%v", p.Outputs)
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
