package setting

import (
	"fmt"
	"strings"

	"github.com/coppice-ml/coppice/internal/check"
)

// An UnusedPolicy says what becomes of a setting that is given, and does not apply.
type UnusedPolicy func(s *Setting) error

// RefuseUnused is for a new run.
func RefuseUnused(s *Setting) error {
	if s.Type() == "bool" && s.field.IsZero() { // off is what it is without the flag
		s.Unset()
		return nil
	}
	if strings.Contains(s.Name, ".") {
		return check.Usagef("--%s %s does not apply to this run: it needs %s", MethodsFlag, s.Name, s.needs)
	}
	return check.Usagef("--%s does not apply to this run: it needs %s", s.Name, s.needs)
}

// KeepUnused is for a stored run, which goes on as it began.
func KeepUnused(*Setting) error { return nil }

// DropUnused is for a sweep, whose other variants may use the setting.
func DropUnused(dropped *[]Unused) UnusedPolicy {
	return func(s *Setting) error {
		*dropped = append(*dropped, Unused{s.Name, s.needs})
		s.Unset()
		return nil
	}
}

// Unused is a setting that does not apply to a run, and what it needs.
type Unused struct{ Name, Needs string }

// Resolve turns what was asked into a recipe: it gives each setting that applies its default.
// A recipe resolves to itself.
func (all List) Resolve(unused UnusedPolicy) error {
	if err := all.Check(); err != nil {
		return err
	}
	for _, s := range all {
		if err := s.resolve(unused); err != nil {
			return err
		}
		if s.after == nil {
			continue
		}
		if err := s.after(unused); err != nil {
			return err
		}
	}
	return nil
}

func (s *Setting) resolve(unused UnusedPolicy) error {
	applies := s.applies == nil || s.applies()
	switch {
	case s.Given() && !applies:
		return unused(s)
	case s.Given() || !applies:
		return nil
	case s.choose != nil:
		if value := s.choose(); value != nil {
			return s.Set(fmt.Sprint(value))
		}
	case s.Type() == "bool":
		s.markZero(true)
	}
	return nil
}

// Extend takes into a stored recipe what is asked on resuming it, of which only the length may differ.
func (all List) Extend(asked List, dir string) error {
	if err := asked.Check(); err != nil {
		return err
	}
	for i, s := range all {
		switch is := asked[i]; {
		case !is.Given() || is.String() == s.String():
		case s.mayChange:
			if err := s.Set(is.String()); err != nil {
				return err
			}
		case s.Given():
			return check.Usagef("--%s is %v, want %v as in the run in %s", s.Name, is, s, dir)
		default:
			return check.Usagef("--%s is %v, want none, as in the run in %s", s.Name, is, dir)
		}
	}
	return nil
}
