package datasets

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"image/color"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// A pictureReader reads a folder with a subfolder for each class, or the three such folders of a split.
type pictureReader struct {
	ctx                     context.Context
	progress                func(what string, done, total int64) // may be nil
	train, validation, test album
	shape                   []int
	classes                 []string
	labels                  map[string]int // by the name of the folder

	notes   []string
	others  []string // what was left out
	resized int
}

// openPictures finds the pictures, and settles their classes and shape: those of an earlier model, if there is one.
func openPictures(ctx context.Context, dir string, like *samples.Schema, size [2]int, progress func(string, int64, int64)) (*pictureReader, error) {
	r := &pictureReader{ctx: ctx, progress: progress}
	if err := r.find(dir); err != nil {
		return nil, err
	}
	if r.train == nil {
		return nil, fmt.Errorf("%s has no pictures in subfolders: want one for each class, as in cats/1.png or train/cats/1.png, or IDX files", dir)
	}
	if r.others != nil {
		names := lists.Map(r.others, func(path string) string { return strings.TrimPrefix(path, dir+string(filepath.Separator)) })
		r.notes = append(r.notes, fmt.Sprintf("left out %d that are no pictures of a class: %s", len(names), suggest.Some(names)))
	}
	var err error
	if like == nil {
		r.classes = r.train.classes()
		err = r.chooseShape(size)
	} else {
		r.classes = like.Targets[0].Categories
		err = r.takeShape(like, size)
	}
	if err = cmp.Or(err, r.matchClasses()); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return r, nil
}

func areNumbered(classes []string) bool {
	return slices.Equal(classes, lists.Map(lists.Indices(len(classes)), strconv.Itoa))
}

// matchClasses finds the class of each folder: by its name or, if one side has only numbers, by its place.
func (r *pictureReader) matchClasses() error {
	own := r.train.classes()
	if areNumbered(r.classes) && len(own) == len(r.classes) && !slices.ContainsFunc(own, table.IsNumber) {
		r.classes = own
		r.notes = append(r.notes, "the model's classes have no names, so they are taken to be in this order: "+suggest.Some(own))
	}
	if len(r.classes) < 2 {
		return fmt.Errorf("the classes are %q, want two or more", r.classes)
	}
	r.labels = map[string]int{}
	for _, name := range slices.Concat(own, r.validation.classes(), r.test.classes()) {
		label := table.FindName(r.classes, name)
		if n, err := strconv.Atoi(name); label < 0 && err == nil && n < len(r.classes) && !slices.ContainsFunc(r.classes, table.IsNumber) {
			label = n
		}
		if r.labels[name] = label; label < 0 {
			return fmt.Errorf("there is a folder %q, want one of the %d classes %s", name, len(r.classes), suggest.Some(r.classes))
		}
	}
	return nil
}

func (r *pictureReader) takeShape(like *samples.Schema, size [2]int) error {
	switch r.shape = like.SampleShape(); {
	case (PictureFormat{Shape: r.shape}).planes() == 0:
		return fmt.Errorf("the model takes samples of the shape %v, want one that takes pictures", r.shape)
	case size != [2]int{} && size != [2]int(r.shape[len(r.shape)-2:]):
		return fmt.Errorf("the pictures are to be %d high and %d wide, want the model's shape %v", size[0], size[1], r.shape)
	}
	return nil
}

// The longest side that pictures keep by default, and the longest that they can be given.
const maxSide, maxPictureSide = 64, 2048

// chooseShape takes the commonest size of the training pictures, and color unless all are gray.
func (r *pictureReader) chooseShape(size [2]int) error {
	paths := lists.Flat(r.train.classes(), func(class string) []string { return r.train[class] })
	configs := make([]image.Config, len(paths))
	err := r.each("measuring pictures", len(paths), func(i int) (err error) {
		configs[i], err = measurePicture(paths[i])
		return err
	})
	if err != nil {
		return err
	}
	counts, commonest := map[[2]int]int{}, [2]int{}
	for _, c := range configs {
		own := [2]int{c.Height, c.Width}
		if counts[own]++; counts[own] > counts[commonest] {
			commonest = own
		}
	}
	scale := min(1, maxSide/float64(max(commonest[0], commonest[1])))
	side := func(axis int) int { return max(1, int(math.Round(scale*float64(commonest[axis])))) }
	size = cmp.Or(size, [2]int{side(0), side(1)})
	r.shape = size[:]
	if slices.ContainsFunc(configs, func(c image.Config) bool { return c.ColorModel != color.GrayModel && c.ColorModel != color.Gray16Model }) {
		r.shape = []int{3, size[0], size[1]}
	}
	return nil
}

// each calls do for the numbers up to n, on all cores.
func (r *pictureReader) each(what string, n int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	const run = 256
	for first := 0; first < n && ctx.Err() == nil; first += run {
		group.Go(func() (err error) {
			for i := first; i < min(first+run, n) && err == nil; i++ {
				err = cmp.Or(ctx.Err(), do(i))
			}
			return err
		})
		if r.progress != nil {
			r.progress(what, int64(first), int64(n))
		}
	}
	return cmp.Or(group.Wait(), r.ctx.Err())
}

// read returns the samples of an album, or nil for none.
func (r *pictureReader) read(a album) (*Set, error) {
	var paths []string
	var labels []int
	for _, class := range a.classes() {
		paths, labels = append(paths, a[class]...), append(labels, slices.Repeat([]int{r.labels[class]}, len(a[class]))...)
	}
	format := PictureFormat{Shape: r.shape}
	size := float64(format.planes()) * float64(format.frame().Dx()) * float64(format.frame().Dy())
	if err := memory.Check(fmt.Sprintf("%d pictures of the shape %v", len(paths), r.shape), size*float64(len(paths))); err != nil || a == nil {
		return nil, err
	}
	pixels := make([]byte, len(paths)*int(size))
	var counting sync.Mutex
	err := r.each("reading pictures", len(paths), func(i int) error {
		p, own, err := format.readPixels(paths[i])
		copy(pixels[i*int(size):], own)
		counting.Lock()
		defer counting.Unlock()
		if p.Resized {
			r.resized++
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	set, err := samples.FromImages(pixels, r.shape, labels, len(r.classes))
	if err != nil {
		return nil, err
	}
	return set.WithClasses(r.classes)
}

// allNotes returns the notes, once the pictures are read.
func (r *pictureReader) allNotes() []string {
	if r.resized == 0 {
		return r.notes
	}
	frame := PictureFormat{Shape: r.shape}.frame()
	return append(r.notes, fmt.Sprintf("scaled %d pictures to fit a frame %d wide and %d high", r.resized, frame.Dx(), frame.Dy()))
}

// readPictures is readData for a folder.
func readPictures(ctx context.Context, d *Data, dir string, o TableOptions) error {
	r, err := openPictures(ctx, dir, o.Like, o.PictureSize, o.Progress)
	if err != nil {
		return err
	}
	if r.test != nil && (o.TestShare != 0 || o.TestFile != "") {
		return fmt.Errorf("%s has its own test folder, so --test and --test-share do not apply", dir)
	}
	if o.Validation < 0 && r.validation != nil {
		r.validation, r.notes = nil, append(r.notes, "left out the validation folder")
	} else if r.validation != nil {
		r.notes = append(r.notes, "validates on the validation folder, in place of a share of the training pictures")
	}
	var errs [3]error
	d.Train, errs[0] = r.read(r.train)
	d.Validation, errs[1] = r.read(r.validation)
	d.Test, errs[2] = r.read(r.test)
	d.Schema, d.Notes = samples.ImageSchema(r.shape, r.classes), r.allNotes()
	return cmp.Or(errs[:]...)
}

// readTestPictures is readLabeled for a folder: of a split, it reads the test pictures.
func readTestPictures(ctx context.Context, s *samples.Schema, dir string) (rows samples.Rows, err error) {
	r, err := openPictures(ctx, dir, s, [2]int{}, nil)
	if err != nil {
		return rows, err
	}
	if r.test == nil {
		r.test = r.train
	}
	rows.Set, err = r.read(r.test)
	rows.Notes = r.allNotes()
	return rows, err
}
