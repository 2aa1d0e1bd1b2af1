// Package bench runs sweeps: grids of training runs or evolutions, over seeds, on
// one machine or a Slurm cluster. Package report makes a page of the results.
//
// Each run is stored under a key of all that affects its result. So a sweep only
// ever does what is missing, and any number of processes may share a folder.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/table"
)

// A Grid gives some settings their values, as text. Each combination of values is a variant.
//
// The keys are the flags of coppice train, or else those of coppice evolve, and:
//   - "seeds", their number, 5 by default, which count up from "seed";
//   - a method's own setting, such as "rigl.every";
//   - "parent." and a flag, for the run that a ticket or an implantation comes from.
//
// The values of target, ignore, inputs, outputs and freeze are one list, not variants.
type Grid map[string][]string

// Spelled returns the grid with a key for each setting of a method that the key "set" lists, as --set does.
func (g Grid) Spelled() (Grid, error) {
	all, err := setting.ParseAssignments(strings.Join(g[setting.MethodsFlag], ","))
	own := maps.Clone(g)
	delete(own, setting.MethodsFlag)
	for _, a := range all {
		own[a.Key()] = a.Values
	}
	return own, check.Usage(err)
}

// IsOfMethod reports whether a key is that of a method's own setting.
func IsOfMethod(key string) bool { return strings.Contains(strings.TrimPrefix(key, parentPrefix), ".") }

// A Sweep is the variants to compare.
type Sweep struct {
	// Name is that of the sweep's own folder, "sweep" by default. Title heads its report.
	Name, Title string
	Settings    Grid
	// Groups, if there are any, are several grids, each of which adds to Settings.
	Groups []Grid
	// Tune has settings of which each variant gets its best value: all are run, and the
	// report takes the one with the best mean on validation.
	Tune Grid
}

// Override sets some settings, also in the groups that have their own.
func (s *Sweep) Override(settings Grid) {
	if s.Settings == nil {
		s.Settings = Grid{}
	}
	for _, g := range append([]Grid{s.Settings, s.Tune}, s.Groups...) {
		maps.DeleteFunc(g, func(key string, _ []string) bool {
			return settings[key] != nil || isBudget(key) && settings.hasBudget()
		})
	}
	maps.Copy(s.Settings, settings)
}

// TuneOver makes some settings tuned ones, in place of any values that they had.
func (s *Sweep) TuneOver(settings Grid) {
	s.Override(settings)
	if s.Tune == nil {
		s.Tune = Grid{}
	}
	for key, values := range settings {
		s.Tune[key] = values
		delete(s.Settings, key)
	}
}

// ChoosesSamples reports whether a setting decides what a run is scored on. Variants that differ in such a one cannot be compared.
func ChoosesSamples(key string) bool {
	return slices.Contains(strings.Fields("data task target classification regression test test-target test-share validation limit"), key)
}

// budgetKeys are the settings of which a run has at most one.
var budgetKeys = new(experiment.Budget).Settings().Names()

func isBudget(key string) bool { return slices.Contains(budgetKeys, key) }

func (g Grid) hasBudget() bool { return slices.ContainsFunc(slices.Collect(maps.Keys(g)), isBudget) }

// grids returns each group together with the common and the tuned settings.
func (s Sweep) grids() (all []Grid, err error) {
	groups := s.Groups
	if groups == nil {
		groups = []Grid{nil}
	}
	for _, group := range groups {
		merged := Sweep{Settings: maps.Clone(s.Settings)}
		merged.Override(group)
		g, err := merged.Settings.Spelled()
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(s.Tune)) {
			isList := slices.ContainsFunc(s.Tune[key], func(value string) bool { return TakesCommas(key, value) })
			if g[key] != nil || ChoosesSamples(key) || slices.Contains([]string{"seed", "seeds", "null"}, key) || isList {
				return nil, check.Usagef("%s cannot be tuned: want a setting that has no other value, "+
					"and is no seed, null model or choice of samples", key)
			}
			g[key] = s.Tune[key]
		}
		if nulls := g["null"]; nulls != nil && !slices.Contains(nulls, setting.None) { // which is what they are compared with
			g["null"] = append([]string{setting.None}, nulls...)
		}
		all = append(all, g)
	}
	return all, nil
}

// ReadSweep reads a TOML file. With quick, its table [quick] overrides the rest.
func ReadSweep(path string, quick bool) (s Sweep, err error) {
	err = files.Read(path, func(r io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(table.Decode(r), limit.SpecBytes+1))
		if err == nil && len(text) > limit.SpecBytes {
			err = fmt.Errorf("the file has over %d bytes, want a short list of settings", limit.SpecBytes)
		}
		if err != nil {
			return err
		}
		var top map[string]any
		if err = toml.Unmarshal(text, &top); err == nil {
			s, err = sweepOf(top, filepath.Dir(path), quick)
		}
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		if err != nil {
			return check.Usage(err)
		}
		return nil
	})
	s.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if quick {
		s.Name += "-quick"
	}
	return s, err
}

func sweepOf(top map[string]any, dir string, quick bool) (s Sweep, err error) {
	var overrides Grid
	s.Settings = Grid{}
	for _, written := range slices.Sorted(maps.Keys(top)) {
		key, value := spelled(written), top[written]
		switch groups, isList := value.([]any); {
		case key == "title":
			s.Title = fmt.Sprint(value)
		case key == "quick":
			overrides = Grid{}
			err = overrides.add("", value, dir)
		case key == "tune":
			s.Tune = Grid{}
			err = s.Tune.add("", value, dir)
		case key == "group" && isList:
			for _, group := range groups {
				s.Groups = append(s.Groups, Grid{})
				err = errors.Join(err, s.Groups[len(s.Groups)-1].add("", group, dir))
			}
		default:
			err = s.Settings.add(key, value, dir)
		}
		if err != nil {
			return s, err
		}
	}
	if s.Settings, err = s.Settings.Spelled(); err != nil {
		return s, err
	}
	if len(s.Settings)+len(s.Groups) == 0 {
		return s, errors.New("the file has no settings")
	} else if quick && overrides == nil {
		return s, errors.New("there is no table [quick]")
	} else if quick {
		s.Override(overrides)
	}
	return s, nil
}

func spelled(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-")
}

// add takes in a TOML value. A path in it starts from dir.
func (g Grid) add(key string, value any, dir string) error {
	if inner, ok := value.(map[string]any); ok && key != "group" && (declared(key, "").Name == "" || key == setting.MethodsFlag) {
		for _, name := range slices.Sorted(maps.Keys(inner)) {
			if err := g.add(strings.TrimPrefix(key+"."+spelled(name), "."), inner[name], dir); err != nil {
				return err
			}
		}
		return nil
	}
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	if g[key] != nil || len(list) == 0 {
		return fmt.Errorf("%s is given twice or as an empty list, want it once, with a value", key)
	}
	for _, v := range list {
		switch v.(type) {
		case []any, map[string]any:
			return fmt.Errorf("%s holds a table or a list of lists, want a value or a list of values; a group is written [[group]]", key)
		}
		text, setting := fmt.Sprint(v), declared(key, fmt.Sprint(v))
		text = cmp.Or(strings.TrimSpace(text), text) // a separator may be a space
		if setting.IsPath && !slices.Contains(setting.Choices, strings.ToLower(text)) && text != "" {
			var err error
			if text, err = locate(text, dir); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		g[key] = append(g[key], text)
	}
	return nil
}

// dataVariable names the folder of the user's data.
const dataVariable = "COPPICE_DATA"

// locate returns where a path in a spec leads, which starts from dir or from the folder of the user's data.
func locate(path, dir string) (string, error) {
	rest, inData := strings.CutPrefix(path, "$"+dataVariable+"/")
	root := os.Getenv(dataVariable)
	switch {
	case inData && root == "":
		return "", fmt.Errorf("%s is not set, want the folder that holds %s", dataVariable, rest)
	case inData:
		return filepath.Join(root, rest), nil
	case filepath.IsAbs(path):
		return path, nil
	}
	return filepath.Join(dir, path), nil
}
