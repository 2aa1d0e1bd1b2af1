package datasets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Finder locates named data. It looks in $COPPICE_DATA, then in the user's
// cache, then where other software keeps a copy. If all fail it downloads the
// files into the cache and verifies them, unless COPPICE_OFFLINE is set.
type Finder struct {
	// Progress, if not nil, hears of each download as it goes. The total is -1
	// if the server does not tell it.
	Progress func(file string, done, total int64)
	// Offline forbids downloads, as COPPICE_OFFLINE does.
	Offline bool
	// StallTimeout ends a try at a download when nothing has arrived for that long.
	// It is 30 seconds by default. A download gets four tries.
	StallTimeout time.Duration
}

// A source is a folder's worth of files that can be downloaded.
type source struct {
	name     string // of the folder
	files    []download
	unpacked []string        // files of which any one shows an unpacked copy
	copies   func() []string // folders of other software that may hold the files
}

type download struct {
	name, url string
	checksum  string // SHA-256 or, where that is all the publisher gives, MD5
}

// find returns a folder that has all the files of a source.
func (f Finder) find(ctx context.Context, s source) (string, error) {
	if root := os.Getenv("COPPICE_DATA"); root != "" {
		// Part of a set is a mistake to report, not a reason to use another copy.
		if dir := filepath.Join(root, s.name); len(s.missing(dir)) < len(s.files) {
			return dir, nil
		}
	}
	var folders []string
	cache, cacheErr := os.UserCacheDir()
	cache = filepath.Join(cache, "coppice", s.name)
	if cacheErr == nil {
		folders = append(folders, cache)
	}
	if s.copies != nil {
		folders = append(folders, s.copies()...)
	}
	for _, dir := range folders {
		if len(s.missing(dir)) == 0 {
			return dir, nil
		}
	}
	if cacheErr != nil {
		return "", s.unavailable(cacheErr)
	}
	if offline := os.Getenv("COPPICE_OFFLINE"); f.Offline || offline != "" && offline != "0" {
		return "", s.unavailable(errors.New("COPPICE_OFFLINE forbids downloads"))
	}
	for _, d := range s.missing(cache) {
		if err := f.fetch(ctx, d, cache); err != nil {
			return "", s.unavailable(fmt.Errorf("the download of %s failed: %w", d.name, err))
		}
	}
	return cache, nil
}

func (s source) missing(dir string) []download {
	has := func(name string) bool {
		_, found := locate(dir, name)
		return found
	}
	return slices.DeleteFunc(slices.Clone(s.files), func(d download) bool { return has(d.name) || slices.ContainsFunc(s.unpacked, has) })
}

func (s source) unavailable(cause error) error {
	var advice strings.Builder
	for _, d := range s.files {
		fmt.Fprintf(&advice, "\n  %s\n    as $COPPICE_DATA/%s/%s", d.url, s.name, d.name)
	}
	return fmt.Errorf("%s is not on this machine, and %w. Set COPPICE_DATA to a folder, and save:%s", s.name, cause, &advice)
}

// locate returns the path of a file in a folder, or of its unpacked form.
func locate(dir, name string) (path string, found bool) {
	for _, name := range []string{name, strings.TrimSuffix(name, ".gz")} {
		path = filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path, true
		}
	}
	return "", false
}
