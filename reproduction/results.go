package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
)

// curvesSuffix ends the name of the file with a sweep's curves.
const curvesSuffix = "-curves.csv"

// A record is a row of a results file, by column.
type record map[string]string

// number returns a cell's value, or NaN if it has none.
func (r record) number(column string) float64 {
	if value, err := strconv.ParseFloat(r[column], 64); err == nil {
		return value
	}
	return math.NaN()
}

// A run is its settings and measures, and the points of its curves.
type run struct {
	record
	points []record
}

type runs []run

// readResults reads all sweeps, and gives each run the column "sweep".
func readResults(dir fs.FS) (all runs, err error) {
	names, _ := fs.Glob(dir, "*"+curvesSuffix) // the pattern is well formed
	for _, name := range names {
		sweep := strings.TrimSuffix(name, curvesSuffix)
		found, err := readRuns(dir, sweep)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			r.record["sweep"] = sweep
		}
		all = append(all, found...)
	}
	if all == nil {
		return nil, errors.New("there are no results: run this in the root of the repository")
	}
	return all, nil
}

// readRuns reads a file of runs, and that of their curves.
func readRuns(dir fs.FS, name string) (runs, error) {
	rows, err := readRecords(dir, name+".csv")
	if err != nil {
		return nil, err
	}
	points, err := readRecords(dir, name+curvesSuffix)
	if err != nil {
		return nil, err
	}
	curves := map[string][]record{}
	for _, p := range points {
		curves[p["run"]] = append(curves[p["run"]], p)
	}
	return lists.Map(rows, func(row record) run { return run{row, curves[row["run"]]} }), nil
}

func readRecords(dir fs.FS, name string) ([]record, error) {
	text, err := fs.ReadFile(dir, name)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("%s is empty, want a header and rows", name)
	}
	return lists.Map(rows[1:], func(cells []string) record {
		r := record{}
		for i, column := range rows[0] {
			r[column] = cells[i]
		}
		return r
	}), nil
}

// meets reports whether a record meets all of some conditions, as in "init=glorot|he strength=". A later
// condition on a column replaces an earlier one.
func (r record) meets(conditions string) bool {
	met := map[string]bool{}
	for condition := range strings.FieldsSeq(conditions) {
		column, values, _ := strings.Cut(condition, "=")
		met[column] = slices.Contains(strings.Split(values, "|"), r[column])
	}
	return !slices.Contains(slices.Collect(maps.Values(met)), false)
}

// where returns the runs that meet some conditions.
func (rs runs) where(conditions string) runs {
	return lists.Filter(rs, func(r run) bool { return r.meets(conditions) })
}

// A sample is one measure of some runs.
type sample struct {
	values []float64
	// splits has the seed of each value from a training, which decides its validation set.
	splits []string
	// counted is, for an accuracy in percent, the number of samples that it was counted on.
	counted float64
	digits  int
}

// of returns a measure of the runs that have it.
func (rs runs) of(measure string) sample {
	s := sample{digits: digits(measure)}
	for _, r := range rs {
		if value := r.number(measure); !math.IsNaN(value) {
			if s.values = append(s.values, value); r.record["epochs"] != "" {
				s.splits = append(s.splits, r.record["seed"])
			}
		}
		if measure == best || measure == speed {
			s.counted = r.number("validation_samples")
		}
	}
	return s
}

// digits returns the decimals that the page gives a measure.
func digits(measure string) int {
	if strings.HasSuffix(measure, "_r") || slices.Contains([]string{"mean_weight", "lopsidedness", "dips", "weight_change"}, measure) {
		return 2
	}
	return 1
}

func (s sample) mean() float64 { return stats.Summarize(s.values).Mean }

// String returns the mean ± one deviation.
func (s sample) String() string {
	summary := stats.Summarize(s.values)
	if summary.N < 2 {
		return "not run"
	}
	return fmt.Sprintf("%.*f ± %.*f", s.digits, summary.Mean, s.digits, summary.Deviation)
}

// sizes returns a table of how much of each sweep there is.
func (rs runs) sizes() string {
	text := "| Spec | Results | Runs | Seeds | Epochs or generations | Minutes |\n|---|---|--:|--:|--:|--:|\n"
	distinct := func(some runs, column string) []string {
		return slices.Compact(slices.Sorted(slices.Values(lists.Map(some, func(r run) string { return r.record[column] }))))
	}
	for _, name := range distinct(rs, "sweep") {
		sweep := rs.where("sweep=" + name)
		text += fmt.Sprintf("| [%s](../reproduction/specs/%[1]s.toml) | [runs](../reproduction/results/%[1]s.csv) | %d | %d | %s | %.0f |\n",
			name, len(sweep), len(distinct(sweep, "seed")), sweep[0].record["epochs"]+sweep[0].record["generations"],
			lists.Sum(sweep, func(r run) float64 { return r.number("seconds") })/60)
	}
	return strings.TrimSpace(text)
}
