package datasets

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/npy"
)

// openArray opens a .npy file. An expected name that ends in .npy is the file of its targets.
func openArray(r io.Reader, e expectation, dir string) (*sheet, error) {
	x, err := npy.Read(r)
	i := slices.IndexFunc(e.names, func(name string) bool { return files.Extension(name) == ".npy" })
	if err != nil || i < 0 {
		return arraySheet(x, nil, e.time, err)
	}
	path := e.names[i]
	if _, err := os.Stat(path); err != nil && !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	var y *npy.Array
	err = files.Read(path, func(r io.Reader) (err error) {
		y, err = npy.Read(r)
		return err
	})
	return arraySheet(x, y, e.time, err)
}

// The usual names of an archive's arrays, in lower case and without underscores.
var (
	featureArrays = strings.Fields("x xtrain trainx trainimages features data images inputs arr0")
	targetArrays  = strings.Fields("y ytrain trainy trainlabels labels label targets target arr1")
	testFeatures  = strings.Fields("xtest testx testimages")
	testTargets   = strings.Fields("ytest testy testlabels")
)

// openArchive opens a .npz file. An expected name that is one of its arrays is the targets.
func openArchive(r io.Reader, e expectation) (*sheet, error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	archive, err := npy.Open(content)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(archive))
	one := func(wanted []string) string {
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !slices.Contains(wanted, strings.ReplaceAll(strings.ToLower(name), "_", "")) && !slices.Contains(wanted, name)
		})
		if len(found) != 1 {
			return ""
		}
		return found[0]
	}
	x, y := one(featureArrays), cmp.Or(one(e.names), one(targetArrays))
	if others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == y }); len(others) == 1 {
		x = others[0]
	}
	if x == "" || x == y {
		return nil, fmt.Errorf("the arrays are %q, want x and y, or x_train, y_train, x_test and y_test", names)
	}
	s, err := archiveSheet(archive, e.time, x, y)
	if err == nil && one(testFeatures) != "" {
		s.test, err = archiveSheet(archive, e.time, one(testFeatures), one(testTargets))
	}
	unused := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains([]string{x, y, one(testFeatures), one(testTargets)}, name)
	})
	if err == nil && len(unused) > 0 {
		s.note("left out the arrays %q", unused)
	}
	return s, err
}

func archiveSheet(archive npy.Archive, t *timing, names ...string) (*sheet, error) {
	var arrays [2]*npy.Array
	for i, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		var err error
		if arrays[i], err = archive[name](); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arraySheet(arrays[0], arrays[1], t, nil)
}

// arraySheet puts features and, if y is not nil, their targets side by side. Its lines are rows, from 1.
func arraySheet(x, y *npy.Array, t *timing, err error) (*sheet, error) {
	if err != nil {
		return nil, err
	}
	if t != nil && len(x.Shape()) == 3 {
		return sequenceSheet(x, y, t)
	}
	if y == nil {
		return blockSheet(arrayBlock(x), nil, nil)
	}
	return blockSheet(arrayBlock(x), arrayBlock(y), nil)
}
