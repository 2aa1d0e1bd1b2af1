// Package files opens and replaces files the same way everywhere.
package files

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Read passes a file's content to read, unpacked if it is gzipped, and adds the
// file's name to any error. The path may lead into a zip file, as in "data.zip/edges.csv".
func Read(path string, read func(io.Reader) error) error {
	f, err := os.Open(path)
	if archive, member := splitZip(path); err != nil && archive != "" {
		return readMember(archive, member, read)
	} else if err != nil {
		return err
	}
	defer f.Close()
	r, err := unpacked(f)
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

// Extension returns the part of a file's name that tells its format, in lower case and without ".gz".
func Extension(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

// Cancelable returns a reader that fails once the context is canceled.
func Cancelable(ctx context.Context, r io.Reader) io.Reader { return cancelable{ctx, r} }

type cancelable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// InAnyOrder returns a file's content for a reader that jumps about in it, as in a zip file. It is what
// [Read] passes as r. A plain file is left on the disk, and others are loaded. Call done after use.
func InAnyOrder(path string, r io.Reader) (_ *io.SectionReader, done func(), err error) {
	if f, size := openPlain(path); f != nil {
		return io.NewSectionReader(f, 0, size), func() { f.Close() }, nil
	}
	content, err := io.ReadAll(r)
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), func() {}, err
}

// openPlain opens a regular file that is not gzipped, and returns nil for any other.
func openPlain(path string) (f *os.File, size int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0
	}
	if f, err = os.Open(path); err != nil {
		return nil, 0
	}
	magic := make([]byte, len(gzipMagic))
	if _, err := f.ReadAt(magic, 0); err != nil || string(magic) == gzipMagic {
		f.Close()
		return nil, 0
	}
	return f, info.Size()
}
