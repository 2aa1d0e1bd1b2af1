package datasets

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// IsPictureFolder reports whether a path is a folder that has no IDX files, so that [ReadTable] reads it as pictures.
func IsPictureFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return IsIDX(e.Name()) })
}

var pictureExtensions = strings.Fields(".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp")

// The usual names of the folders of a split, which may have a further word, as in training_set.
var (
	trainFolder      = regexp.MustCompile(`(?i)^([a-z]+[-_ ])?train(ing)?([-_ ][a-z]+)?$`)
	testFolder       = regexp.MustCompile(`(?i)^([a-z]+[-_ ])?test(ing)?([-_ ][a-z]+)?$`)
	validationFolder = regexp.MustCompile(`(?i)^([a-z]+[-_ ])?val(id|idation)?([-_ ][a-z]+)?$`)
)

// An album has the pictures of each class.
type album map[string][]string

func (a album) classes() []string { return slices.Sorted(maps.Keys(a)) }

// list returns the pictures and the folders in a folder. It follows links, and passes over what is hidden.
func (r *pictureReader) list(dir string) (pictures, folders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		path, isDir := filepath.Join(dir, e.Name()), e.IsDir()
		if e.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(path)
			isDir = err == nil && info.IsDir()
		}
		switch {
		case strings.HasPrefix(e.Name(), ".") || e.Name() == "__MACOSX":
		case isDir:
			folders = append(folders, path)
		case slices.Contains(pictureExtensions, strings.ToLower(filepath.Ext(path))):
			pictures = append(pictures, path)
		default:
			r.others = append(r.others, path)
		}
	}
	return pictures, folders, cmp.Or(err, r.ctx.Err())
}

// maxNesting ends the search in a folder that links to itself.
const maxNesting = 8

func (r *pictureReader) collect(dir string, nesting int) ([]string, error) {
	if nesting > maxNesting {
		return nil, fmt.Errorf("%s lies more than %d folders deep in its class: want no link to a folder above", dir, maxNesting)
	}
	pictures, folders, err := r.list(dir)
	for i := 0; i < len(folders) && err == nil; i++ {
		var more []string
		more, err = r.collect(folders[i], nesting+1)
		pictures = append(pictures, more...)
	}
	return pictures, err
}

// album returns the pictures in some folders of classes, or nil if there are none.
func (r *pictureReader) album(folders []string) (a album, err error) {
	for _, dir := range folders {
		pictures, err := r.collect(dir, 0)
		switch {
		case err != nil:
			return nil, err
		case pictures == nil:
			r.others = append(r.others, dir)
		case a == nil:
			a = album{filepath.Base(dir): pictures}
		default:
			a[filepath.Base(dir)] = pictures
		}
	}
	return a, nil
}

func (r *pictureReader) find(dir string) error {
	loose, folders, err := r.list(dir)
	if r.others = append(r.others, loose...); err != nil {
		return err
	}
	if !slices.ContainsFunc(folders, isTrainingFolder) {
		r.train, err = r.album(folders)
		return err
	}
	for _, folder := range folders {
		part := r.partNamed(filepath.Base(folder))
		if part == nil {
			r.others = append(r.others, folder)
			continue
		} else if *part != nil {
			return fmt.Errorf("%s is a second folder for the same part of the split, want one", folder)
		}
		loose, classes, err := r.list(folder)
		if r.others = append(r.others, loose...); err != nil {
			return err
		}
		if *part, err = r.album(classes); err != nil {
			return err
		}
	}
	if r.test == nil && r.validation != nil {
		r.test, r.validation = r.validation, nil
		r.notes = append(r.notes, "took the validation folder to test on, as there is no test folder with classes")
	}
	return nil
}

// isTrainingFolder tells such a folder from a class that is named train.
func isTrainingFolder(dir string) bool {
	if !trainFolder.MatchString(filepath.Base(dir)) {
		return false
	}
	_, folders, _ := (&pictureReader{ctx: context.Background()}).list(dir)
	return len(folders) > 1
}

func (r *pictureReader) partNamed(name string) *album {
	switch {
	case trainFolder.MatchString(name):
		return &r.train
	case testFolder.MatchString(name):
		return &r.test
	case validationFolder.MatchString(name):
		return &r.validation
	}
	return nil
}
