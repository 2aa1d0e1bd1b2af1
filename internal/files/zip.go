package files

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// splitZip returns the zip file that a path leads into, if any, and the rest of the path.
func splitZip(whole string) (archive, member string) {
	whole = filepath.Clean(whole)
	for dir := filepath.Dir(whole); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && !info.IsDir() && Extension(dir) == ".zip" {
			return dir, filepath.ToSlash(whole[len(dir)+1:])
		}
	}
	return "", ""
}

// filesIn leaves out folders, and the hidden files that macOS adds.
func filesIn(z *zip.ReadCloser) []*zip.File {
	return lists.Filter(z.File, func(f *zip.File) bool { return !f.FileInfo().IsDir() && !strings.HasPrefix(path.Base(f.Name), ".") })
}

// readMember finds a member by its whole path, or by the end of that.
func readMember(archive, member string, read func(io.Reader) error) error {
	z, err := zip.OpenReader(archive)
	if err != nil {
		return fmt.Errorf("%s: %w", archive, err)
	}
	defer z.Close()
	found := lists.Filter(filesIn(z), func(f *zip.File) bool { return f.Name == member })
	if found == nil {
		found = lists.Filter(filesIn(z), func(f *zip.File) bool { return strings.HasSuffix(f.Name, "/"+member) })
	}
	if len(found) != 1 {
		return fmt.Errorf("%s has %d files named %q: %s", archive, len(found), member, Members(archive))
	}
	if err := readPacked(found[0], read); err != nil {
		return fmt.Errorf("%s/%s: %w", archive, member, err)
	}
	return nil
}

func readPacked(f *zip.File, read func(io.Reader) error) error {
	if err := CheckUnpacked(f.CompressedSize64, f.UncompressedSize64); err != nil {
		return err
	}
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	if !strings.HasSuffix(strings.ToLower(f.Name), ".gz") {
		return read(r)
	}
	unzipped, err := newUnzipper(r)
	if err != nil {
		return err
	}
	return read(unzipped)
}

// Members says how to get at the files in an archive.
func Members(archive string) string {
	z, err := zip.OpenReader(archive)
	if err != nil {
		return "unpack it first"
	}
	defer z.Close()
	names := lists.Map(filesIn(z), func(f *zip.File) string { return f.Name })
	return fmt.Sprintf("want %s/NAME, with one of %q", filepath.Base(archive), names[:min(len(names), 30)])
}
