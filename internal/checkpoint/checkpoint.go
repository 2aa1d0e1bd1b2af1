// Package checkpoint has the rules for resuming that training and evolution share.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// Open returns the content of a run's checkpoint, or nil if there is none. One that is not to be resumed is an error.
func Open(path string, resume bool) ([]byte, error) {
	content, err := os.ReadFile(path)
	switch {
	case path == "" || errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !resume:
		return nil, fmt.Errorf("checkpoint %s exists: resume from it, remove it, or choose another path", path)
	}
	return content, err
}

// Settings are what must be the same in a resumed run, by name.
type Settings map[string]string

// Check returns an error unless a checkpoint has these settings.
func (s Settings) Check(saved Settings) error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if was, is := saved[name], s[name]; was != is {
			return fmt.Errorf("the %s is %s, want %s as in the run that wrote it", name, is, was)
		}
	}
	return nil
}
