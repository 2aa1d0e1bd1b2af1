// Package setting declares a setting once, for flags, the keys of sweeps and run.json.
package setting

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Setting is the one declaration of a field of a spec: its name, help, range and
// default, and the runs that it applies to. Flags, the keys of sweeps and run.json
// all derive from it. It is bound to that field, and is a pflag.Value.
type Setting struct {
	Name, Help string
	Subject    Subject
	// Choices are names to offer for it.
	Choices []string
	// IsList marks a value that may hold commas, and IsPath one that may name a file.
	IsList, IsPath bool
	// Repeats marks a list that its flag adds to each time that it is given.
	Repeats bool

	field reflect.Value
	zeros *Zeros
	other *string // or nil

	checks      []func() error
	defaultHelp string
	choose      func() any // the default, or nil for none
	needs       string
	applies     func() bool
	mayChange   bool // on resuming
	after       func(UnusedPolicy) error
}

// Zeros names the settings that were given as zero, between spaces.
type Zeros string

// Of declares the setting for a field.
func Of[T bool | int | uint64 | float64 | string](field *T, name, help string) *Setting {
	return &Setting{Name: name, Help: help, field: reflect.ValueOf(field).Elem(), zeros: new(Zeros)}
}

// ByDefault gives the setting a fixed default.
func (s *Setting) ByDefault(value any) *Setting {
	return s.Chosen(fmt.Sprint(value), func() any { return value })
}

// Chosen gives the setting a default that depends on those before it.
func (s *Setting) Chosen(help string, choose func() any) *Setting {
	s.defaultHelp, s.choose = help, choose
	return s
}

// Only limits the setting to the runs that have what it needs.
func (s *Setting) Only(needs string, applies func() bool) *Setting {
	s.needs, s.applies = needs, applies
	return s
}

// Then adds a step that follows the setting when a recipe is made, whether it applies or not.
func (s *Setting) Then(step func() error) *Setting {
	return s.ThenWith(func(UnusedPolicy) error { return step() })
}

// ThenWith is Then for a step that may find parts of the value which do not apply.
func (s *Setting) ThenWith(step func(UnusedPolicy) error) *Setting {
	s.after = step
	return s
}

// Checked adds a test of a value that is given. It may bring the value into its one spelling.
func (s *Setting) Checked(check func() error) *Setting {
	s.checks = append(s.checks, check)
	return s
}

func (s *Setting) within(want string, ok func(v float64) bool) *Setting {
	return s.Checked(func() error {
		if !ok(s.field.Convert(reflect.TypeFor[float64]()).Float()) {
			return fmt.Errorf("--%s is %v, want %s", s.Name, s, want)
		}
		return nil
	})
}

// Positive refuses a value that is not above 0.
func (s *Setting) Positive() *Setting {
	return s.within("more than 0", func(v float64) bool { return v > 0 })
}

// NotNegative refuses a value below 0.
func (s *Setting) NotNegative() *Setting {
	return s.within("0 or more", func(v float64) bool { return v >= 0 })
}

// Fraction refuses a value below 0, and 1 or more.
func (s *Setting) Fraction() *Setting {
	return s.within("at least 0 and less than 1", func(v float64) bool { return 0 <= v && v < 1 })
}

// Probability refuses a value below 0 or above 1.
func (s *Setting) Probability() *Setting {
	return s.within("0 to 1", func(v float64) bool { return 0 <= v && v <= 1 })
}

// Named makes the value a name in any letter case, and offers some.
func (s *Setting) Named(choices ...string) *Setting {
	s.Choices = choices
	return s.Checked(func() error {
		s.field.SetString(strings.ToLower(s.String()))
		return nil
	})
}

// OneOf is named, for a value that must be one of the choices. Without any, as when
// a spec is only read or written, it may be anything.
func (s *Setting) OneOf(choices ...string) *Setting {
	return s.Named(choices...).Checked(func() error {
		if choices != nil && !slices.ContainsFunc(choices, func(c string) bool { return strings.EqualFold(c, s.String()) }) {
			return fmt.Errorf("--%s is %q, want %s", s.Name, s, suggest.OneOf(s.String(), choices))
		}
		return nil
	})
}

// Path makes the value absolute, so that a run can be resumed from any folder. [None] stands for no path, as a sweep needs.
func (s *Setting) Path() *Setting {
	s.IsPath = true
	return s.Checked(func() error {
		if s.String() == None {
			s.Unset()
			return nil
		}
		path, err := filepath.Abs(s.String())
		s.field.SetString(path)
		return err
	})
}

// WithCommas keeps a sweep from splitting the value.
func (s *Setting) WithCommas() *Setting {
	s.IsList = true
	return s
}

// Repeatable is WithCommas for a list whose flag may be given several times.
func (s *Setting) Repeatable() *Setting {
	s.Repeats = true
	return s.WithCommas()
}

// Else lets a setting for a number pass any other text on to the field of another.
func (s *Setting) Else(other *string) *Setting {
	s.other = other
	return s
}

// Extensible lets a resumed run have another value.
func (s *Setting) Extensible() *Setting {
	s.mayChange = true
	return s
}

// Usage returns the help with the choices and the default.
func (s *Setting) Usage() string {
	usage := s.Help
	if s.Choices != nil {
		usage += ": " + strings.Join(s.Choices, ", ")
	}
	if s.defaultHelp != "" {
		usage += " (default " + s.defaultHelp + ")"
	}
	return usage
}

// Type names the kind of value: bool, int, uint, float or string.
func (s *Setting) Type() string { return strings.TrimSuffix(s.field.Kind().String(), "64") }

func (s *Setting) String() string { return fmt.Sprint(s.field) }

// Given reports whether the setting has a value, which may be zero.
func (s *Setting) Given() bool {
	return !s.field.IsZero() || strings.Contains(string(*s.zeros), " "+s.Name+" ")
}

// Unset takes the value away, so that the default applies.
func (s *Setting) Unset() {
	s.field.SetZero()
	s.markZero(false)
}

func (s *Setting) markZero(zero bool) {
	names := slices.DeleteFunc(strings.Fields(string(*s.zeros)), func(name string) bool { return name == s.Name })
	if zero {
		names = append(names, s.Name)
		slices.Sort(names)
	}
	*s.zeros = Zeros(strings.Join(lists.Map(names, func(name string) string { return " " + name + " " }), ""))
}

// Set gives the setting what a user wrote. A 0 is a value like any other, and an empty text is none.
func (s *Setting) Set(text string) error {
	if want, ok := parseInto(s.field, text); !ok && s.other != nil {
		*s.other = text
		s.Unset()
		return nil
	} else if !ok {
		return check.Usagef("--%s is %q, want %s", s.Name, text, want)
	}
	s.markZero(s.field.IsZero() && text != "")
	return nil
}

func parseInto(field reflect.Value, text string) (want string, ok bool) {
	switch field.Kind() {
	case reflect.Bool:
		v, err := strconv.ParseBool(text)
		field.SetBool(v)
		return "true or false", err == nil
	case reflect.Int:
		v, err := strconv.ParseInt(text, 10, 0)
		field.SetInt(v)
		return "a whole number", err == nil
	case reflect.Uint64:
		v, err := strconv.ParseUint(text, 10, 64)
		field.SetUint(v)
		return "a whole number, 0 or more", err == nil
	case reflect.Float64:
		v, err := strconv.ParseFloat(text, 64)
		field.SetFloat(v)
		return "a number such as 0.5", err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
	}
	field.SetString(text)
	return "", true
}

// A List has the settings of one spec, each after those that its default depends on.
type List []*Setting

// Keeping makes the settings note their zeros in a spec.
func (all List) Keeping(zeros *Zeros) List {
	for _, s := range all {
		s.zeros = zeros
	}
	return all
}

// Only is [Setting.Only] for those that have no limit of their own.
func (all List) Only(needs string, applies func() bool) List {
	for _, s := range all {
		if s.applies == nil {
			s.Only(needs, applies)
		}
	}
	return all
}

// Names returns the names, in order.
func (all List) Names() []string {
	return lists.Map(all, func(s *Setting) string { return s.Name })
}

// Find returns a setting, or nil if none has the name.
func (all List) Find(name string) *Setting {
	if i := slices.IndexFunc(all, func(s *Setting) bool { return s.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Set is [Setting.Set] by name.
func (all List) Set(name, text string) error {
	if s := all.Find(name); s != nil {
		return s.Set(text)
	}
	return check.Usagef("there is no setting %q, want %s", name, suggest.OneOf(name, all.Names()))
}

// Check tests the values that are given, and spells names and paths one way.
func (all List) Check() error {
	var errs []error
	for _, s := range all {
		for _, check := range s.checks {
			if s.Given() {
				errs = append(errs, check())
			}
		}
	}
	return check.Usage(errors.Join(errs...))
}

// String lists the values that are given, other than switches that are off.
func (all List) String() string {
	var parts []string
	for _, s := range all {
		switch {
		case s.Type() == "bool" && s.field.Bool():
			parts = append(parts, s.Name)
		case s.Type() != "bool" && s.Given():
			parts = append(parts, s.Name+" "+s.String())
		}
	}
	return strings.Join(parts, ", ")
}

// Marshal writes the values that are given as a JSON object, in order.
func (all List) Marshal() ([]byte, error) {
	var members [][]byte
	for _, s := range all {
		value, err := json.Marshal(s.field.Interface())
		if err != nil {
			return nil, err
		}
		if s.Given() {
			members = append(members, fmt.Appendf(nil, "%q:%s", s.Name, value))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// Unmarshal is the reverse of Marshal.
func (all List) Unmarshal(text []byte) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(text, &values); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s := all.Find(name)
		if s == nil {
			return fmt.Errorf("there is no setting %q: a newer Coppice may know it", name)
		}
		if err := json.Unmarshal(values[name], s.field.Addr().Interface()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.markZero(s.field.IsZero() && s.Type() != "string")
	}
	return nil
}
