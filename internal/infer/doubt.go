package infer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
)

// A Doubt says that a column can be read in several ways, or in none.
type Doubt struct {
	Column string
	// Cause follows the column's name, as in `has both "AA" and "Aa"`.
	Cause string
	// Kinds are the readings that would make sense.
	Kinds []column.Kind
	// Mark, unless it is empty, is a cell that may also stand for a missing value.
	Mark string

	row  int // of a cell that shows the cause, or -1
	line string
	// isMendable says that a few cells are the cause.
	isMendable bool
}

func doubt(c table.Column, cause string, kinds ...column.Kind) *Doubt {
	return &Doubt{Column: c.Name, Cause: cause, Kinds: kinds, row: -1}
}

var meanings = map[column.Kind]string{
	column.Number:     "for amounts",
	column.Category:   "for names, each as it is spelled",
	column.Merged:     "to take such spellings for one name",
	column.Time:       "for the time",
	column.DayFirst:   "for 24/08/2024",
	column.MonthFirst: "for 08/24/2024",
	column.ID:         "if it names a subject or a series, alike in every file",
	column.Ignored:    "to leave it out",
}

func (d *Doubt) Error() string {
	choices := lists.Map(d.Kinds, func(kind column.Kind) string { return Flag(d.Column, kind) + " " + meanings[kind] })
	if d.Mark != "" {
		choices = append(choices, "--missing "+quote(d.Mark)+" if that is a gap")
	}
	give := "; give "
	if d.isMendable {
		give = "; mend or delete such lines, or give "
	}
	return fmt.Sprintf("%scolumn %q %s%s%s", d.line, d.Column, d.Cause, give, strings.Join(choices, ", or "))
}

// Flag returns the flag that gives a column a kind.
func Flag(name string, kind column.Kind) string { return "--column " + quote(name+"="+string(kind)) }

var plainWord = regexp.MustCompile(`^[\pL\d_.,=+/:-]+$`)

// quote returns a text as one word of a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Locate adds to a doubt about a column the line that shows it. It returns any other error as it is.
func Locate(f *table.Frame, place int, err error) error {
	if d, ok := errors.AsType[*Doubt](err); ok && d.row >= 0 {
		d.line = f.Where(d.row, place) + ": "
	}
	return err
}

// joinDoubts returns the first few errors, of which any may be nil, and says how to settle many at once.
func joinDoubts(all []error) error {
	const most = 8
	all = slices.DeleteFunc(all, func(err error) bool { return err == nil })
	if len(all) <= most {
		return errors.Join(all...)
	}
	more := fmt.Errorf("%d more columns are in doubt; --column 'PREFIX*=KIND' settles all whose names start alike",
		len(all)-most)
	return errors.Join(append(all[:most], more)...)
}
