// Package report turns a sweep's stored results into one self-contained HTML page,
// tidy CSV files, and figures.
package report

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/plots"
)

// Options say which report to write, and how.
type Options struct {
	// OnWarning, if not nil, hears of variants that cannot be compared, though their settings do not show that.
	OnWarning func(string)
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
	// otherTests, unless it is empty, tells of variants that were tested on different samples.
	otherTests string
	Sections   []*section

	ctx              context.Context
	store            bench.Store
	dir, format      string
	variants         []*variant
	absent           []*variant     // without a result
	styles           map[string]int // of the lines, by name
	factors          []string       // the settings in which they differ
	earlier, written []string       // the files of earlier reports, and of this one
	errs             []error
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
	r := &report{ctx: ctx, store: store, format: cmp.Or(o.Format, "svg"), styles: map[string]int{}}
	if r.format != "svg" && r.format != "png" {
		return "", check.Usagef("--format is %q, want svg or png", o.Format)
	}
	var err error
	if r.Plan, err = store.LoadPlan(o.Sweep); err != nil {
		return "", err
	}
	r.Title, r.dir = cmp.Or(r.Plan.Title, r.Plan.Name), store.SweepDir(r.Plan.Name)
	if r.earlier, err = store.Owned(r.Plan.Name); err != nil {
		return "", err
	}
	if err := r.load(); err != nil {
		return "", err
	}
	if r.otherTests != "" && o.OnWarning != nil {
		o.OnWarning(r.otherTests)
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
	path, err := r.claim("report.html")
	if err == nil {
		err = files.ReplaceWith(path, func(w io.Writer) error { return page.Execute(w, r) })
	}
	if err != nil {
		return "", err
	}
	return path, store.Discard(r.Plan.Name, func(name string) bool { return optional.MatchString(name) && !slices.Contains(r.written, name) })
}

// optional matches the files that only some reports have. One that is left from an earlier report would pass for this one's.
var optional = regexp.MustCompile(
	`^((against-density|density-by-layer|edges-by-epoch|against-edges|learning-curves|toast|noise|weight-relation|generations|best-agents|` +
		`training-by-seed|validation-by-seed)(-\d+|-part-\d+|-edges-weights|-biases-isomorphism)*\.(svg|png|pdf)|(tuning|toasts|layers)\.csv|(nulls|methods)\.(md|tex))$`,
)

// claim returns the path for one of the report's files.
func (r *report) claim(name string) (string, error) {
	r.written = append(r.written, name)
	return r.store.Claim(r.Plan.Name, name)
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
	kept := lists.Filter([]string{"svg", "png"}, func(other string) bool { return other != r.format && slices.Contains(r.earlier, name+"."+other) })
	for _, format := range append(kept, "pdf", r.format) {
		var err error
		file = name + "." + format
		if path, err = r.claim(file); !r.note(err) || !r.note(draw(path)) {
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
