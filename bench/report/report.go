// Package report turns a sweep's stored results into one self-contained HTML page,
// tidy CSV files, and figures.
package report

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"slices"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/plots"
)

// Options say which report to write, and how.
type Options struct {
	// Sweep names one of the store's sweeps. By default it is the one started last.
	Sweep string
	// Format is that of the figures: "svg", the default, or "png".
	Format string
}

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

// A report is a page in the making.
type report struct {
	Title             string
	Plan              *bench.Plan
	Findings          []string
	Missing, Warnings []bench.Failure
	Sections          []*section

	ctx         context.Context
	store       bench.Store
	dir, format string
	variants    []*variant
	factors     []string // the settings in which they differ
	errs        []error
}

type section struct {
	Title, Text string
	Tables      []sheet
	Figures     []figure
	standsAlone bool // its text is worth showing by itself
}

type figure struct {
	File   string
	Source template.URL
}

// Write reports on the runs that a sweep has finished, into the sweep's folder,
// and returns the path of the page.
func Write(ctx context.Context, store bench.Store, o Options) (string, error) {
	r := &report{ctx: ctx, store: store, format: cmp.Or(o.Format, "svg")}
	if r.format != "svg" && r.format != "png" {
		return "", experiment.SpecError{Err: fmt.Errorf("--format is %q, want svg or png", o.Format)}
	}
	var err error
	if r.Plan, err = store.LoadPlan(o.Sweep); err != nil {
		return "", err
	}
	r.Title, r.dir = cmp.Or(r.Plan.Title, r.Plan.Name), store.SweepDir(r.Plan.Name)
	if err := r.load(); err != nil {
		return "", err
	}
	if r.Plan.Runs[0].Evolve != nil {
		r.addEvolution()
	} else {
		r.addTraining()
	}
	r.addRecipes()
	r.Sections = slices.DeleteFunc(r.Sections, func(s *section) bool { return s.Tables == nil && s.Figures == nil && !s.standsAlone })
	if err := errors.Join(append(r.errs, ctx.Err())...); err != nil {
		return "", err
	}
	path, err := store.Claim(r.Plan.Name, "report.html")
	if err != nil {
		return "", err
	}
	return path, files.ReplaceWith(path, func(w io.Writer) error { return page.Execute(w, r) })
}

// note keeps an error for the end, and reports whether there was none.
func (r *report) note(err error) bool {
	if err != nil {
		r.errs = append(r.errs, err)
	}
	return err == nil
}

func (r *report) add(title, text string) *section {
	r.Sections = append(r.Sections, &section{Title: title, Text: text})
	return r.Sections[len(r.Sections)-1]
}

// draw makes a figure, also as PDF, and embeds it. As an image, it can run no script.
func (r *report) draw(s *section, name string, draw func(path string) error) {
	var file, path string
	for _, format := range []string{"pdf", r.format} {
		var err error
		file = name + "." + format
		if path, err = r.store.Claim(r.Plan.Name, file); !r.note(err) || !r.note(draw(path)) {
			return
		}
	}
	if content, err := os.ReadFile(path); r.note(err) {
		kind := map[string]string{"svg": "svg+xml", "png": "png"}[r.format]
		s.Figures = append(s.Figures, figure{file, template.URL("data:image/" + kind + ";base64," + base64.StdEncoding.EncodeToString(content))})
	}
}

func (r *report) chart(s *section, name string, charts ...plots.Chart) {
	if len(charts) > 0 {
		r.draw(s, name, func(path string) error { return plots.Charts(path, charts...) })
	}
}
