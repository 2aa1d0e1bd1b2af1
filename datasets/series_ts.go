package datasets

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// openTimeSeries opens a .ts file of sktime and aeon. After its settings, each line
// has a series: its channels between colons, their values between commas, and last its target.
func openTimeSeries(r io.Reader, e expectation) (*sheet, error) {
	content, err := io.ReadAll(table.Decode(r))
	if err != nil {
		return nil, err
	}
	lines, settings, first := lists.Map(strings.Split(string(content), "\n"), strings.TrimSpace), map[string]bool{}, 0
	for ; first < len(lines) && !isSeries(lines[first]); first++ {
		if words := strings.Fields(strings.ToLower(lines[first])); len(words) > 1 {
			settings[words[0]] = words[1] == "true"
		}
	}
	var time samples.Time
	if e.time != nil {
		time = e.time.Time
	}
	switch {
	case first == len(lines):
		return nil, errors.New("the file has no series")
	case settings["@timestamps"]:
		return nil, errors.New("the series have time stamps, want values at even steps")
	case e.Dialect != Dialect{} || e.time != nil && e.time.channels == 0 && (time.ID != "" || e.time.steps != 0):
		return nil, errors.New("the file is a .ts file, so --id, --steps, --separator and the other flags for tables do not apply")
	}
	targets := 0
	if settings["@classlabel"] || settings["@targetlabel"] {
		targets = 1
	}
	channels := strings.Count(lines[first], ":") + 1 - targets
	s := stepSheet(time, channels, targets, func(yield func(table.Row, error) bool) {
		for i := first; i < len(lines); i++ {
			steps, err := stepsOf(lines[i], channels, targets)
			if err != nil {
				yield(table.Row{}, fmt.Errorf("line %d: %w", i+1, err))
				return
			}
			for _, cells := range steps {
				if !yield(table.Row{Line: i + 1, Cells: cells}, nil) {
					return
				}
			}
		}
	})
	if s.kind = Regression; settings["@classlabel"] {
		s.kind = Classification
	}
	return s, nil
}

func isSeries(line string) bool { return line != "" && !strings.ContainsAny(line[:1], "#%@") }

// stepsOf returns the cells of each step of a line. Steps at its end without any value are padding.
func stepsOf(line string, channels, targets int) (steps [][]string, err error) {
	if !isSeries(line) {
		return nil, nil
	}
	parts := strings.Split(line, ":")
	if len(parts) != channels+targets || channels == 0 {
		return nil, fmt.Errorf("there are %d channels, want %d like the first series, and at least one", len(parts)-targets, channels)
	}
	values := lists.Map(parts[:channels], func(part string) []string { return strings.Split(part, ",") })
	if i := slices.IndexFunc(values, func(v []string) bool { return len(v) != len(values[0]) }); i >= 0 {
		return nil, fmt.Errorf("channel %d has %d values, want %d like the first", i+1, len(values[i]), len(values[0]))
	}
	for step := range values[0] {
		cells := append(lists.Map(values, func(v []string) string { return v[step] }), parts[channels:]...)
		steps = append(steps, lists.Map(cells, notation.Clean))
	}
	isValue := func(cell string) bool { return cell != "?" && !strings.EqualFold(cell, "NaN") }
	for len(steps) > 1 && !slices.ContainsFunc(steps[len(steps)-1][:channels], isValue) {
		steps = steps[:len(steps)-1]
	}
	return steps, nil
}
