package experiment

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/suggest"
)

// AnySpec is either kind of spec.
type AnySpec interface{ Spec | EvoSpec }

// A Setting is a field of a spec, by the name of its flag.
type Setting struct {
	Name string
	// Switch marks one that is true or false.
	Switch bool
	index  []int
}

// Settings returns those of a kind of spec, in order.
func Settings[S AnySpec]() (all []Setting) {
	for _, f := range reflect.VisibleFields(reflect.TypeFor[S]()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			all = append(all, Setting{name, f.Type.Kind() == reflect.Bool, f.Index})
		}
	}
	return all
}

// Set sets a spec's field to what a user wrote for it.
func Set[S AnySpec](spec *S, name, written string) error {
	var names []string
	for _, s := range Settings[S]() {
		names = append(names, s.Name)
		if s.Name != name {
			continue
		}
		text, err := SettingValue(name, written)
		if err != nil {
			return err
		}
		if kind, ok := parseInto(reflect.ValueOf(spec).Elem().FieldByIndex(s.index), text); !ok {
			return invalid(fmt.Errorf("%s is %q, want %s", name, written, kind))
		}
		return nil
	}
	return invalid(fmt.Errorf("there is no setting %q, want %s", name, suggest.OneOf(name, names)))
}

func parseInto(field reflect.Value, text string) (kind string, ok bool) {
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

// In a spec, zero stands for a default. These settings can be switched off with
// -1 instead, and for these zero makes no sense.
var (
	switchable = strings.Fields("clip validation patience mutation-rate sever reconnect sparsity-reward")
	positive   = strings.Fields(
		"density mean-degree edges epochs batch rate steps spectral-radius strength init-degree rounds limit test-share generations population neurons",
	)
)

// SettingValue returns the text that a spec's field must be set to, so that it
// means what a user wrote for the flag or key of that name.
func SettingValue(name, written string) (string, error) {
	number, err := strconv.ParseFloat(written, 64)
	switch {
	case err == nil && slices.Contains(positive, name) && !(number > 0):
		return written, invalid(fmt.Errorf("--%s is %s, want more than 0", name, written))
	case err == nil && slices.Contains(switchable, name) && number == 0:
		return "-1", nil
	}
	return written, nil
}
