package process

import (
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"unicode"
)

//go:embed gymnasium_adapter.py
var adapter string

// Gymnasium returns the command for one of Gymnasium's environments, with the Python that is on the PATH.
func Gymnasium(name string) (Command, error) {
	for _, python := range []string{"python", "python3"} {
		if path, err := exec.LookPath(python); err == nil {
			return Command{Args: []string{path, "-c", adapter, name}, Name: name}, nil
		}
	}
	return Command{}, errors.New("there is no python or python3 on the PATH, want one that has the package gymnasium")
}

// ParseCommand splits a line into words at its spaces. Single or double quotes keep a word together.
func ParseCommand(line string) (Command, error) {
	c := Command{Name: fmt.Sprintf("%q", line)}
	var word strings.Builder
	var quote rune
	inWord := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			c.Args, inWord = append(c.Args, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return c, fmt.Errorf("the command %q has a %c that is not closed", line, quote)
	}
	return c, nil
}
