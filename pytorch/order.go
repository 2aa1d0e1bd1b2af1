package pytorch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

var digits = regexp.MustCompile(`\d+`)

// inOrder puts modules in the order in which a signal meets them, which a
// safetensors file does not keep. Names that differ only in their numbers count
// up; beyond that, the shapes must allow one order alone.
func inOrder(modules []*linear, given []string) ([]*linear, error) {
	names := lists.Map(modules, func(m *linear) string { return m.name })
	if given != nil {
		if !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(names))) {
			return nil, fmt.Errorf("--layers is %q, want each of %q once", given, names)
		}
		return lists.Map(given, func(name string) *linear { return modules[slices.Index(names, name)] }), nil
	}
	padded := func(m *linear) string {
		return digits.ReplaceAllStringFunc(m.name, func(n string) string { return fmt.Sprintf("%020s", n) })
	}
	var families [][]*linear
	for _, m := range slices.SortedFunc(slices.Values(modules), func(a, b *linear) int { return strings.Compare(padded(a), padded(b)) }) {
		i := slices.IndexFunc(families, func(f []*linear) bool {
			return digits.ReplaceAllString(f[0].name, "0") == digits.ReplaceAllString(m.name, "0")
		})
		if i < 0 {
			i, families = len(families), append(families, nil)
		}
		families[i] = append(families[i], m)
	}
	search := chainSearch{families: families, length: len(modules), patience: 100_000}
	search.extend(nil)
	if len(search.found) != 1 || search.patience <= 0 {
		shapes := lists.Map(modules, func(m *linear) string { return fmt.Sprintf("%s (%d → %d)", m.name, m.Sources, m.Targets) })
		return nil, fmt.Errorf("the layers %s fit together in no order or in several: list them with --layers", strings.Join(shapes, ", "))
	}
	return search.found[0], nil
}

// A chainSearch looks for up to two ways to merge families into a chain whose shapes fit.
type chainSearch struct {
	families         [][]*linear // what is left of each
	length, patience int
	found            [][]*linear
}

func (s *chainSearch) extend(chain []*linear) {
	s.patience--
	if len(chain) == s.length {
		s.found = append(s.found, slices.Clone(chain))
	}
	for i, family := range s.families {
		if len(family) > 0 && len(s.found) < 2 && s.patience > 0 && (chain == nil || chain[len(chain)-1].Targets == family[0].Sources) {
			s.families[i] = family[1:]
			s.extend(append(chain, family[0]))
			s.families[i] = family
		}
	}
}
