package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
)

const (
	planVersion  = 2
	parentPrefix = "parent."
)

// A Plan is the work of a sweep.
type Plan struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Title   string `json:"title,omitempty"`
	// Code and Kernel are part of each run's key.
	Code   string `json:"code"`
	Kernel string `json:"kernel"`
	// Factors are the settings that differ between variants.
	Factors []string `json:"factors"`
	// Tuned are those of the Factors that the report chooses on validation.
	Tuned    []string  `json:"tuned,omitempty"`
	Variants []Variant `json:"variants"`
	// Runs has each run once, a parent before its children.
	Runs []Run `json:"runs"`
}

// A Variant is one combination of settings.
type Variant struct {
	Label    string            `json:"label"`
	Settings map[string]string `json:"settings"`
	// Keys has those of its runs, by seed.
	Keys map[uint64]string `json:"keys"`
	// Aliases are the labels of other combinations that come to the same recipe.
	Aliases []string `json:"aliases,omitempty"`
}

// A Run is a training or an evolution, with one seed.
type Run struct {
	Key   string `json:"key"`
	Label string `json:"label"`
	// Parent is the key of the run that it starts from, if any.
	Parent string              `json:"parent,omitempty"`
	Train  *experiment.Spec    `json:"train,omitempty"`
	Evolve *experiment.EvoSpec `json:"evolve,omitempty"`
}

// A planner collects a plan.
type planner struct {
	Plan
	ctx     context.Context
	runner  *Runner
	evolves bool
	// keepEpochs says that some ticket is rewound to an epoch, so all share parents that keep theirs.
	keepEpochs bool
	order      []string        // of the settings that may be given
	known      map[string]bool // the keys of Runs
}

// Plan checks a sweep and lists its work. An unknown key or name, or a value out
// of range, is an experiment.SpecError.
func (r *Runner) Plan(ctx context.Context, s Sweep) (*Plan, error) {
	code, err := r.code()
	if err != nil {
		return nil, err
	}
	p := &planner{ctx: ctx, runner: r, known: map[string]bool{}}
	p.Plan = Plan{Version: planVersion, Name: cmp.Or(s.Name, "sweep"), Title: s.Title, Code: code, Kernel: kernel.Name()}
	if !filepath.IsLocal(p.Name) || filepath.Base(p.Name) != p.Name || strings.EqualFold(p.Name, storeFolder) {
		return nil, check.Usagef("the sweep is named %q, want the name of one folder, other than %s", p.Name, storeFolder)
	}
	if err := r.Store.checkFree(p.Name); err != nil {
		return nil, err
	}
	grids, err := s.grids()
	if err != nil {
		return nil, err
	}
	combinations, err := p.combine(grids)
	if err != nil {
		return nil, err
	}
	p.findFactors(combinations)
	p.Tuned = lists.Filter(p.Factors, func(key string) bool { return s.Tune[key] != nil })
	p.keepEpochs = slices.ContainsFunc(combinations, func(s map[string]string) bool {
		return experiment.Spec{Rewind: s["rewind"]}.Parent().KeepEpochs
	})
	for _, settings := range combinations {
		if err := p.addVariant(settings); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(p.Runs, func(a, b Run) int { // whole seeds first, so that a part of the work can be compared
		return cmp.Or(min(len(a.Parent), 1)-min(len(b.Parent), 1), cmp.Compare(a.seed(), b.seed()))
	})
	return &p.Plan, nil
}

func (r Run) seed() uint64 {
	if r.Evolve != nil {
		return r.Evolve.Seed
	}
	return r.Train.Seed
}

func (p *planner) findFactors(all []map[string]string) {
	for _, key := range p.order {
		if key != "seeds" && key != "seed" && slices.ContainsFunc(all, func(s map[string]string) bool { return s[key] != all[0][key] }) {
			p.Factors = append(p.Factors, key)
		}
	}
}

// Describe names some of a variant's settings, in a few words.
func (v Variant) Describe(settings ...string) string {
	var parts []string
	for _, key := range settings {
		switch value := v.Settings[key]; {
		case value == "" || key == "prune" && value == setting.None:
		case key == "allow-disconnected" && len(settings) > 1: // it changes no result
		case value == "true":
			parts = append(parts, key)
		case key == "null" && value == setting.None:
			parts = append(parts, "real wiring")
		case key == "null":
			parts = append(parts, value+" null")
		case slices.Contains([]string{"model", "data", "init", "prune", "task", "condition", "disturb", "optimizer", "graph"}, key):
			parts = append(parts, filepath.Base(value))
		default:
			parts = append(parts, key+" "+value)
		}
	}
	return strings.Join(parts, ", ")
}

func (p *planner) addVariant(settings map[string]string) error {
	first, err1 := strconv.ParseUint(cmp.Or(settings["seed"], "1"), 10, 63)
	seeds, err2 := strconv.Atoi(cmp.Or(settings["seeds"], "5"))
	if err1 != nil || err2 != nil || seeds < 1 || len(p.Runs)+seeds > limit.Runs {
		return check.Usagef("seed is %q and seeds is %q, want whole numbers, and 1 to %d runs in all",
			settings["seed"], settings["seeds"], limit.Runs)
	}
	delete(settings, "seed")
	delete(settings, "seeds")
	v := Variant{Settings: settings, Keys: map[uint64]string{}}
	v.Label = cmp.Or(v.Describe(p.Factors...), "default")
	for seed := first; seed < first+uint64(seeds); seed++ {
		var err error
		if v.Keys[seed], err = p.addRun(v, seed); err != nil {
			return fmt.Errorf("%s: %w", v.Label, err)
		}
	}
	i := slices.IndexFunc(p.Variants, func(earlier Variant) bool {
		return maps.Equal(earlier.Settings, v.Settings) || earlier.Keys[first] == v.Keys[first]
	})
	if i < 0 {
		p.Variants = append(p.Variants, v)
		return nil
	}
	same := &p.Variants[i]
	maps.Copy(same.Keys, v.Keys)
	if v.Label != same.Label && !slices.Contains(same.Aliases, v.Label) {
		same.Aliases = append(same.Aliases, v.Label)
	}
	return nil
}

// addRun adds a variant's run for one seed, after its parent, and returns its key.
func (p *planner) addRun(v Variant, seed uint64) (string, error) {
	label := fmt.Sprintf("%s, seed %d", v.Label, seed)
	settings := maps.Clone(v.Settings)
	settings["seed"] = fmt.Sprint(seed)
	if p.evolves {
		id, err := p.identifyEvolution(settings)
		if err != nil {
			return "", err
		}
		return p.keep(Run{Label: label, Evolve: &id.Recipe}, id.Content)
	}
	id, parent, err := p.identifyTraining(settings)
	run := Run{Label: label, Train: &id.Recipe}
	if err == nil && p.Tuned != nil && id.Recipe.Validation == 0 {
		return "", check.Usagef("tuning needs a validation set, and validation is 0")
	}
	if err == nil && parent != nil {
		run.Parent, err = p.keep(Run{Label: "the parent of " + label, Train: &parent.Recipe}, parent.Content)
	}
	if err != nil {
		return "", err
	}
	return p.keep(run, id.Content)
}

func (p *planner) keep(run Run, identity any) (string, error) {
	text, err := json.Marshal([]any{p.Code, p.Kernel, p.evolves, run.Parent, identity})
	hash := sha256.Sum256(text)
	run.Key = fmt.Sprintf("%x", hash[:10])
	if !p.known[run.Key] {
		p.known[run.Key], p.Runs = true, append(p.Runs, run)
	}
	return run.Key, err
}
