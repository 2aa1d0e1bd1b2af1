package datasets

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
)

// DefaultTextWindow is the number of characters in a sample of a text.
const DefaultTextWindow = 64

// TextOptions say how to read a text.
type TextOptions struct {
	// Window is the number of characters in a sample, by default [DefaultTextWindow].
	Window int
	// Characters, unless it is nil, has those that a model knows, in the order of their ids: its Info.Classes. Any other
	// in the text is an error. By default they are those of the text, in the order of Unicode.
	Characters []string
}

// ReadText reads a file in UTF-8 for learning to predict each next character. The classes are the characters, and the
// last tenth of the text is the test set. For a text that a tokenizer has turned into ids, see [FromText].
func ReadText(path string, o TextOptions) (Data, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Data{}, err
	}
	text := strings.TrimPrefix(string(content), "\ufeff")
	if !slices.Contains(o.Characters, "\r") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	data, err := textData(text, o)
	if err != nil {
		return Data{}, fmt.Errorf("%s: %w", path, err)
	}
	data.Name = filepath.Base(path)
	return data, nil
}

func textData(text string, o TextOptions) (data Data, err error) {
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(r)) {
			line := 1 + strings.Count(text[:i], "\n")
			return data, fmt.Errorf("line %d has the byte %#02x, want text in UTF-8", line, text[i])
		}
	}
	characters, window := o.Characters, cmp.Or(o.Window, DefaultTextWindow)
	if characters == nil {
		characters = lists.Map(lists.Distinct([]rune(text)), func(r rune) string { return string(r) })
		slices.Sort(characters)
	}
	ids, err := samples.Spell(text, characters)
	if err != nil {
		return data, err
	}
	const parts = 10
	if window < 1 || len(ids)/parts <= window || len(characters) < 2 {
		return data, fmt.Errorf("there are %d characters of %d kinds, and the window is %d: "+
			"want 2 kinds or more, and more than a window in each tenth of the text", len(ids), len(characters), window)
	}
	windows := func(ids []int) (*Set, error) {
		set, err := samples.FromText(ids, len(characters), window)
		if err != nil {
			return nil, err
		}
		return set.WithClasses(characters)
	}
	end := len(ids) * (parts - 1) / parts
	if data.Train, err = windows(ids[:end]); err != nil {
		return data, err
	}
	data.Test, err = windows(ids[end:])
	return data, err
}

// FromText is [samples.FromText].
func FromText(ids []int, vocabulary, window int) (*Set, error) {
	return samples.FromText(ids, vocabulary, window)
}

// FromTokenLabels is [samples.FromTokenLabels].
func FromTokenLabels(rows [][]float32, labels [][]int, classes int) (*Set, error) {
	return samples.FromTokenLabels(rows, labels, classes)
}
