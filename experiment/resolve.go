package experiment

import (
	"fmt"
)

// An unusedPolicy says what becomes of a setting that is given, and does not apply.
type unusedPolicy func(s *Setting) error

func refuseUnused(s *Setting) error {
	if s.Type() == "bool" && s.field.IsZero() { // off is what it is without the flag
		s.unset()
		return nil
	}
	return invalid(fmt.Errorf("--%s does not apply to this run: it needs %s", s.Name, s.needs))
}

// keepUnused is for a stored run, which goes on as it began.
func keepUnused(*Setting) error { return nil }

// dropUnused is for a sweep, whose other variants may use the setting.
func dropUnused(dropped *[]Unused) unusedPolicy {
	return func(s *Setting) error {
		*dropped = append(*dropped, Unused{s.Name, s.needs})
		s.unset()
		return nil
	}
}

// Unused is a setting that does not apply to a run, and what it needs.
type Unused struct{ Name, Needs string }

// resolve turns what was asked into a recipe: it gives each setting that applies its default.
// A recipe resolves to itself.
func (all Settings) resolve(unused unusedPolicy) error {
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
		if err := s.after(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Setting) resolve(unused unusedPolicy) error {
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

// extend takes into a stored recipe what is asked on resuming it, of which only the length may differ.
func (all Settings) extend(asked Settings, dir string) error {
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
			return invalid(fmt.Errorf("--%s is %v, want %v as in the run in %s", s.Name, is, s, dir))
		default:
			return invalid(fmt.Errorf("--%s is %v, want none, as in the run in %s", s.Name, is, dir))
		}
	}
	return nil
}
