package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/npy"
)

// openArray opens a .npy file.
func openArray(r io.Reader, path string, e expectation) (*sheet, error) {
	x, err := npy.Read(r)
	if err != nil {
		return nil, err
	}
	return withTargetFile(arrayBlock(x), path, e)
}

// withTargetFile returns the sheet of some features, with the targets of a second file if one is named.
func withTargetFile(x *block, path string, e expectation) (*sheet, error) {
	y, err := readTargets(path, x.rows, e)
	if err != nil {
		return nil, err
	}
	return arraySheet(x, y, e.time)
}

// arraySheet is blockSheet, or else the sheet of an array of sequences.
func arraySheet(x, y *block, t *timing) (*sheet, error) {
	switch {
	case t == nil || len(x.shape) != 2:
		return blockSheet(x, y)
	case y == nil:
		return sequenceSheet(x.array, nil, t)
	case y.array == nil:
		return nil, errors.New("the targets of sequences are in a text file, want a .npy file")
	}
	return sequenceSheet(x.array, y.array, t)
}

// An archive has a function that reads each of its arrays, by name.
type archive map[string]func() (*block, error)

// openArchive opens a .npz file, of NumPy's or of SciPy's.
func openArchive(r io.Reader, path string, e expectation) (*sheet, error) {
	content, done, err := files.InAnyOrder(path, r)
	if err != nil {
		return nil, err
	}
	defer done()
	arrays, err := npy.Open(content, content.Size())
	if err != nil {
		return nil, err
	}
	if matrices.IsSciPy(arrays) {
		x, err := matrices.ReadSciPy(arrays)
		if err != nil {
			return nil, err
		}
		return withTargetFile(matrixBlock(x), path, e)
	}
	all := archive{}
	for name, member := range arrays {
		all[name] = func() (*block, error) {
			a, err := member.Read()
			if err != nil {
				return nil, fmt.Errorf("array %q: %w", name, err)
			}
			return arrayBlock(a), nil
		}
	}
	return all.open(path, e)
}

func openMATLAB(r io.Reader, path string, e expectation) (*sheet, error) {
	variables, err := matrices.ReadMATLAB(r)
	if err != nil {
		return nil, err
	}
	all := archive{}
	for name, m := range variables.Matrices {
		all[name] = func() (*block, error) { return matrixBlock(m), nil }
	}
	var texts []string
	for name, what := range variables.Others {
		if what == matrices.IsText {
			texts = append(texts, name)
			continue
		}
		all[name] = func() (*block, error) {
			return nil, fmt.Errorf("variable %q %s, want a real matrix with a row for each sample; "+
				"a .npz file may have more axes", name, what)
		}
	}
	s, err := all.open(path, e)
	if err != nil {
		return nil, err
	}
	if s.targets == 0 && e.model == nil && e.Names == nil {
		return nil, fmt.Errorf("there is no matrix of targets, %w, or a --target", errArrays)
	}
	if texts != nil {
		s.Note("left out the texts %q", slices.Sorted(slices.Values(texts)))
	}
	return s, nil
}

// The usual names of an archive's arrays, in lower case and without underscores.
var (
	featureArrays = strings.Fields("x xtrain trainx trainimages features fea data images inputs arr0")
	targetArrays  = strings.Fields("y ytrain trainy trainlabels labels label gnd targets target arr1")
	testFeatures  = strings.Fields("xtest testx testimages")
	testTargets   = strings.Fields("ytest testy testlabels")
)

var errArrays = errors.New("want x and y, or x_train, y_train, x_test and y_test")

// open finds the features and the targets by their names. An expected name that is one of the arrays is the targets.
func (a archive) open(path string, e expectation) (*sheet, error) {
	names := slices.Sorted(maps.Keys(a))
	one := func(wanted []string) string {
		found := lists.Filter(names, func(name string) bool {
			return slices.Contains(wanted, strings.ReplaceAll(strings.ToLower(name), "_", "")) ||
				slices.Contains(wanted, name)
		})
		if len(found) != 1 {
			return ""
		}
		return found[0]
	}
	x, y := one(featureArrays), cmp.Or(one(e.Names), one(targetArrays))
	var inputs samples.Inputs
	if e.model != nil && slices.ContainsFunc(e.model.Inputs.Names(), func(name string) bool { return a[name] != nil }) {
		inputs, x = e.model.Inputs, strings.Join(e.model.Inputs.Names(), " and ")
		a[x] = func() (*block, error) { return a.join(inputs) }
	}
	if others := lists.Filter(names, func(name string) bool { return name != y }); len(others) == 1 && inputs == nil {
		x = others[0]
	}
	if x == "" || x == y {
		return nil, fmt.Errorf("the arrays are %q, %w", names, errArrays)
	}
	s, err := a.sheet(x, y, path, e)
	if err != nil {
		return nil, err
	}
	if one(testFeatures) != "" && inputs == nil {
		e.target = ""
		s.test, err = a.sheet(one(testFeatures), one(testTargets), path, e)
	}
	used := append(inputs.Names(), x, y)
	if s.test != nil {
		used = append(used, one(testFeatures), one(testTargets))
	}
	if unused := lists.Filter(names, func(name string) bool { return !slices.Contains(used, name) }); unused != nil {
		s.Note("left out the arrays %q", unused)
	}
	return s, err
}

// join returns the arrays of a model's inputs, side by side.
func (a archive) join(inputs samples.Inputs) (*block, error) {
	var parts []*block
	var partOf, columnOf []int
	for i, in := range inputs {
		if a[in.Name] == nil {
			return nil, fmt.Errorf("there is no array %q, want one for each of the model's inputs %q", in.Name, inputs.Names())
		}
		part, err := a[in.Name]()
		if err != nil {
			return nil, err
		}
		if parts = append(parts, part); part.numbers == nil || part.rows != parts[0].rows || !samples.SameShape(part.shape, in.Shape) {
			return nil, fmt.Errorf("array %q has %d rows of the shape %v, want %d rows of numbers, of the shape %v: "+
				"the model has that from its file, or from --shape at its import", in.Name, part.rows, part.shape, parts[0].rows, in.Shape)
		}
		partOf, columnOf = append(partOf, slices.Repeat([]int{i}, in.Size())...), append(columnOf, lists.Indices(in.Size())...)
	}
	return matrixBlock(matrices.Dense(parts[0].rows, len(partOf), func(row, column int) float64 {
		return parts[partOf[column]].numbers.At(row, columnOf[column])
	})), nil
}

// sheet returns that of two arrays. The name of the targets may be empty.
func (a archive) sheet(features, targets, path string, e expectation) (*sheet, error) {
	x, err := a[features]()
	if err != nil {
		return nil, err
	} else if targets == "" {
		return withTargetFile(x, path, e)
	}
	y, err := a[targets]()
	if err != nil {
		return nil, err
	}
	return arraySheet(x, y, e.time)
}
