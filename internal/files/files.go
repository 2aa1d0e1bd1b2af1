// Package files opens and replaces files the same way everywhere.
package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/moby/sys/atomicwriter"
)

// Replace writes a file atomically: whatever happens, the path holds either its
// old content or all of the new.
func Replace(path string, content []byte) error {
	if err := atomicwriter.WriteFile(path, content, 0o644); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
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

// Read passes a file's content to read, unpacked if it is gzipped, and adds the
// file's name to any error.
func Read(path string, read func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	buffered := bufio.NewReaderSize(f, 1<<16)
	var r io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(buffered)
	}
	if err == nil {
		err = read(r)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// ReadJSON decodes a file into a value.
func ReadJSON(path string, value any) error {
	return Read(path, func(r io.Reader) error { return json.NewDecoder(r).Decode(value) })
}
