package files

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"

	"github.com/coppice-ml/coppice/internal/limit"
)

const gzipMagic = "\x1f\x8b"

// UnpackedLimit returns the most that a file of some size may unpack to.
func UnpackedLimit(packed uint64) uint64 { return max(limit.Unpacked, limit.UnpackRatio*packed) }

// CheckUnpacked returns an error for the sizes of a compression bomb.
func CheckUnpacked(packed, unpacked uint64) error {
	if unpacked > UnpackedLimit(packed) {
		return fmt.Errorf("%d bytes unpack to %d, want at most %d MB or %d times as many; if the file is sound, unpack it first",
			packed, unpacked, limit.Unpacked>>20, limit.UnpackRatio)
	}
	return nil
}

type counter struct {
	io.Reader
	n uint64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += uint64(n)
	return n, err
}

// An unzipper reads gzip until it turns out to be a bomb.
type unzipper struct{ packed, unpacked counter }

func newUnzipper(r io.Reader) (u *unzipper, err error) {
	u = &unzipper{packed: counter{Reader: r}}
	u.unpacked.Reader, err = gzip.NewReader(&u.packed)
	return u, err
}

func (u *unzipper) Read(p []byte) (int, error) {
	if err := CheckUnpacked(u.packed.n, u.unpacked.n); err != nil {
		return 0, err
	}
	return u.unpacked.Read(p)
}

// unpacked returns a file's content. A file that starts like a bomb is first read
// to no purpose, so that a bomb is refused before a parser has spent memory on it.
func unpacked(f *os.File) (io.Reader, error) {
	buffered := bufio.NewReaderSize(f, 1<<16)
	if magic, _ := buffered.Peek(2); string(magic) != gzipMagic {
		return buffered, nil
	}
	trial, err := newUnzipper(io.NewSectionReader(f, 0, 1<<62)) // fails on a pipe, which gets no trial
	for err == nil && (trial.unpacked.n == 0 || trial.unpacked.n/limit.UnpackRatio > trial.packed.n/2) {
		_, err = io.CopyN(io.Discard, trial, 1<<20)
	}
	if err := CheckUnpacked(trial.packed.n, trial.unpacked.n); err != nil {
		return nil, err
	}
	return newUnzipper(buffered)
}
