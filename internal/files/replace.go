package files

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The permissions of new files and folders, from which the user's umask takes away.
const (
	FileMode = 0o666
	DirMode  = 0o777
)

// tempPrefix starts the name of a file that is being written.
const tempPrefix = ".tmp-"

// Replace writes a file atomically: whatever happens, the path holds either its
// old content or all of the new. A file that exists keeps its permissions.
func Replace(path string, content []byte) error {
	if err := replace(path, content); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replace(path string, content []byte) error {
	old, statErr := os.Lstat(path)
	if statErr == nil && !old.Mode().IsRegular() {
		return errors.New("it is a folder, a link or a device, want a plain file")
	}
	// Not os.CreateTemp, whose permissions ignore the umask.
	temp := filepath.Join(filepath.Dir(path), tempPrefix+filepath.Base(path)+rand.Text()[:8])
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileMode)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if statErr == nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	_, err = f.Write(content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// ReplaceWith is [Replace] for content that a function writes.
func ReplaceWith(path string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return Replace(path, content.Bytes())
}

// ReplaceJSON is [Replace] for a value in indented JSON.
func ReplaceJSON(path string, value any) error {
	return ReplaceWith(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

// Exists reports whether anything has a path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Remove deletes a file, if it exists.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveLeftovers deletes what a killed process had half written of some files in a folder.
func RemoveLeftovers(dir string, names []string) {
	temps, _ := fs.Glob(os.DirFS(dir), tempPrefix+"*") // the pattern is well formed
	for _, temp := range temps {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(temp, tempPrefix+name) }) {
			_ = os.Remove(filepath.Join(dir, temp)) // harmless if it stays
		}
	}
}
