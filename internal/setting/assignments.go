package setting

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// MethodsFlag names the setting that holds those of methods.
const MethodsFlag = "set"

// Methods declares the list of the settings that methods have declared for themselves.
func Methods(list *string) *Setting {
	help := "give a method's own setting a value, as `NAME.SETTING=VALUE`; coppice settings lists them; may be repeated"
	return Of(list, MethodsFlag, help).Repeatable().Checked(func() error {
		all, err := ParseAssignments(*list)
		if i := slices.IndexFunc(all, func(a Assignment) bool { return len(a.Values) > 1 }); i >= 0 {
			return fmt.Errorf("--set gives %s the values %q, want one; coppice bench run takes several", all[i].Key(), all[i].Values)
		}
		if err == nil {
			*list = JoinAssignments(all)
		}
		return err
	})
}

// An Assignment gives a setting of a method some values.
type Assignment struct {
	Method, Name string
	Values       []string
}

// Key returns such as "rigl.every".
func (a Assignment) Key() string { return a.Method + "." + a.Name }

var assignment = regexp.MustCompile(`^([^=]+)\.([^.=]+)=(.+)$`)

// ParseAssignments reads a list such as "rigl.every=10,30,rigl.share=0.2". Of two for one setting, the later counts.
func ParseAssignments(list string) (all []Assignment, err error) {
	for part := range strings.SplitSeq(list, ",") {
		switch found := assignment.FindStringSubmatch(strings.TrimSpace(part)); {
		case list == "":
		case found != nil:
			name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(found[2])), "_", "-")
			a := Assignment{strings.ToLower(found[1]), name, []string{strings.TrimSpace(found[3])}}
			all = append(slices.DeleteFunc(all, func(other Assignment) bool { return other.Key() == a.Key() }), a)
		case all == nil || strings.Contains(part, "=") || strings.TrimSpace(part) == "":
			return nil, fmt.Errorf("--set has %q, want a method, its setting and a value, as in rigl.every=50", part)
		default:
			all[len(all)-1].Values = append(all[len(all)-1].Values, strings.TrimSpace(part))
		}
	}
	return all, nil
}

// JoinAssignments is the reverse of [ParseAssignments].
func JoinAssignments(all []Assignment) string {
	return strings.Join(lists.Map(all, func(a Assignment) string { return a.Key() + "=" + strings.Join(a.Values, ",") }), ",")
}
