// Package method lets a pruning strategy, an initializer or any other method declare its own settings.
//
// A method is made by a function that asks for each setting by name, with its default, range and help, much as a
// program asks package flag. The command's --set gives such a setting a value, a sweep varies it, and a recipe stores it.
package method

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Maker returns a new method. It is called more than once, and must ask for the same settings each time.
type Maker[T any] func(s *Settings) T

// Makers has some by their names.
type Makers[T any] map[string]Maker[T]

// Make returns the method of some name. Each setting is such as "every=50", and the others have their defaults.
func (all Makers[T]) Make(name string, settings ...string) (made T, err error) {
	maker, ok := all[name]
	if !ok {
		return made, fmt.Errorf("the method is %q, want %s", name, suggest.OneOf(name, slices.Sorted(maps.Keys(all))))
	}
	given := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		given[key] = value
	}
	s := New(name, given)
	made = maker(s)
	return made, s.Err()
}

// A Setting is one that a method has asked for.
type Setting struct {
	Name string `json:"name"`
	// Value is the one that the method got, which may be the Default.
	Value   string `json:"value"`
	Default string `json:"default"`
	Range   string `json:"range"`
	Help    string `json:"help"`
}

// Settings give one method its values, and note what it asks for. Nil gives the defaults.
type Settings struct {
	method string
	given  map[string]string
	asked  []Setting
	errs   []error
}

// New returns the settings of a method, with the texts that a user has given for some.
func New(method string, given map[string]string) *Settings {
	return &Settings{method: method, given: given}
}

// Asked returns the settings that the method has asked for, in order.
func (s *Settings) Asked() []Setting { return slices.Clone(s.asked) }

// Err tells of each given value that is out of range, and each that the method has not asked for.
func (s *Settings) Err() error {
	errs, names := slices.Clone(s.errs), lists.Map(s.asked, func(a Setting) string { return a.Name })
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		switch {
		case names == nil:
			errs = append(errs, fmt.Errorf("%s.%s is given, but %[1]s has no settings", s.method, name))
		case !slices.Contains(names, name):
			errs = append(errs, fmt.Errorf("%s has no setting %q, want %s", s.method, name, suggest.OneOf(name, names)))
		}
	}
	return errors.Join(errs...)
}

// Require makes it an error if some settings do not fit together. The message goes on from the method's name.
func (s *Settings) Require(ok bool, format string, args ...any) {
	if s != nil && !ok {
		s.errs = append(s.errs, fmt.Errorf("%s: %s", s.method, fmt.Sprintf(format, args...)))
	}
}

// Int asks for a whole number.
func (s *Settings) Int(name string, byDefault int, r Range, help string) int {
	return ask(s, name, byDefault, "a whole number, "+r.want, help, func(text string) (int, bool) {
		value, err := strconv.Atoi(text)
		return value, err == nil && r.has(float64(value))
	})
}

// Float asks for a number.
func (s *Settings) Float(name string, byDefault float64, r Range, help string) float64 {
	return ask(s, name, byDefault, r.want, help, func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && !math.IsInf(value, 0) && r.has(value)
	})
}

// Bool asks for true or false.
func (s *Settings) Bool(name string, byDefault bool, help string) bool {
	return ask(s, name, byDefault, "true or false", help, func(text string) (bool, bool) {
		value, err := strconv.ParseBool(text)
		return value, err == nil
	})
}

// Choice asks for one of some words, of which the first is the default.
func (s *Settings) Choice(name string, words []string, help string) string {
	return ask(s, name, words[0], strings.Join(words, " or "), help, func(text string) (string, bool) {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
		return words[max(i, 0)], i >= 0
	})
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// ask returns a setting's value, or its default if that is not given or not valid.
func ask[T any](s *Settings, name string, byDefault T, want, help string, parse func(text string) (T, bool)) T {
	if s == nil {
		return byDefault
	}
	isKnown := slices.ContainsFunc(s.asked, func(a Setting) bool { return a.Name == name })
	s.Require(!isKnown && plainName.MatchString(name),
		"it asks for the setting %q, want each once, and names of small letters, digits and hyphens", name)
	text, isGiven := s.given[name]
	if !isGiven {
		text = fmt.Sprint(byDefault)
	}
	value, ok := parse(text)
	if !ok {
		value, s.errs = byDefault, append(s.errs, fmt.Errorf("%s.%s is %q, want %s", s.method, name, text, want))
	}
	s.asked = append(s.asked, Setting{name, fmt.Sprint(value), fmt.Sprint(byDefault), want, help})
	return value
}
