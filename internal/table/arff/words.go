package arff

import (
	"strings"

	"github.com/coppice-ml/coppice/internal/notation"
)

// indexOutside returns the place of the first of some characters that is not in quotes, or the text's length.
// A quote counts only at the start of a word.
func indexOutside(text, characters string) int {
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case isQuote(c) && (i == 0 || strings.IndexByte(" \t,{", text[i-1]) >= 0):
			quote = c
		case strings.IndexByte(characters, c) >= 0:
			return i
		}
	}
	return len(text)
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }

// cutAt returns what comes before and after the first of some characters, trimmed.
func cutAt(text, characters string) (before, after string) {
	i := indexOutside(text, characters)
	return strings.TrimSpace(text[:i]), strings.TrimSpace(text[min(i+1, len(text)):])
}

func withoutComment(line string) string {
	if !strings.Contains(line, "%") {
		return line
	}
	return line[:indexOutside(line, "%")]
}

// split returns the fields between commas, trimmed, with their quotes.
func split(text string) (fields []string) {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	fields = make([]string, 0, strings.Count(text, ",")+1)
	for {
		i := indexOutside(text, ",")
		if fields = append(fields, strings.TrimSpace(text[:i])); i == len(text) {
			return fields
		}
		text = text[i+1:]
	}
}

func inBraces(text string) (inner string, has bool) {
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		return text[1 : len(text)-1], true
	}
	return text, false
}

var escapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\%`, `%`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

func unquote(field string) string {
	if n := len(field); n >= 2 && isQuote(field[0]) && field[n-1] == field[0] {
		return notation.Clean(escapes.Replace(field[1 : n-1]))
	}
	return notation.Clean(field)
}
