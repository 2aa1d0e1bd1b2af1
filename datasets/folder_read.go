package datasets

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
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
	"golang.org/x/text/unicode/norm"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A pictureReader reads a folder with a subfolder for each class, or the three such folders of a split.
type pictureReader struct {
	ctx                     context.Context
	progress                func(what string, done, total int64) // may be nil
	train, validation, test album
	format                  PictureFormat
	binary                  bool // the model has one output for the two classes
	classes                 []string
	labels                  map[string]int          // by the name of the folder
	headers                 map[string]image.Config // of the pictures that have been measured, by path

	notes                            []string
	others                           []string // what was left out
	resized, inverted, clipped, deep int
}

func (r *pictureReader) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// openPictures finds the pictures, and settles their classes and shape: those of an earlier model, if there is one.
func openPictures(ctx context.Context, dir string, o TableOptions) (*pictureReader, error) {
	like, size := o.Like, o.PictureSize
	r := &pictureReader{ctx: ctx, progress: o.Progress, classes: o.Classes, headers: map[string]image.Config{}}
	if like != nil && o.Classes == nil {
		r.classes = like.Targets[0].Categories
	}
	if err := r.find(dir); err != nil {
		return nil, err
	}
	if r.train == nil {
		return nil, fmt.Errorf("%s has no pictures in subfolders: want one for each class, as in cats/1.png or train/cats/1.png, or IDX files", dir)
	}
	if r.others != nil {
		names := lists.Map(r.others, func(path string) string { return strings.TrimPrefix(path, dir+string(filepath.Separator)) })
		r.note("left out %d that are no pictures of a class: %s", len(names), suggest.Some(names))
	}
	var err error
	switch {
	case like == nil && o.Classes == nil:
		r.classes = r.train.names()
	case o.NewClasses && o.Classes == nil && like.Nameless && r.classes != nil && len(r.classes) != len(r.train.names()):
		r.classes = r.train.names()
	case o.Classes == nil:
		err = r.takeClasses(like)
	}
	isOther := func(folder string) bool { return findClass(r.classes, folder) < 0 }
	if o.NewClasses && err == nil && slices.ContainsFunc(r.train.classes(), isOther) {
		r.classes = r.train.names()
	}
	if like == nil {
		err = r.chooseShape(size)
	} else {
		err = cmp.Or(r.takeShape(like, size), err)
	}
	if err = cmp.Or(err, r.matchClasses()); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return r, nil
}

func areNumbered(classes []string) bool {
	return slices.Equal(classes, lists.Map(lists.Indices(len(classes)), strconv.Itoa))
}

// takeClasses takes a model's classes or, if they have no names, the folders in their order.
func (r *pictureReader) takeClasses(like *samples.Schema) error {
	own, known := r.train.names(), like.Targets[0].Categories
	byNumber := areNumbered(known) && slices.ContainsFunc(own, notation.IsNumber)
	switch r.classes = known; {
	case known == nil && len(like.Targets) == 1 && len(own) == 2:
		r.classes, r.binary = own, true
		r.note("the model has one output, which is taken to be 0 for %q and 1 for %q", own[0], own[1])
	case known == nil:
		return fmt.Errorf("the model gives %d values, and the folders are %q: want a classifier, or one value for two folders",
			len(like.Targets), own)
	case byNumber && like.Nameless && !slices.IsSorted(known):
		return errors.New("the model's classes have no names, and its third output may be folder 2 or, in the order of names, folder 10: " +
			"want --classes when you import it")
	case areNumbered(known) && !byNumber && len(own) == len(known):
		r.classes = own
		r.note("the model's classes have no names, so they are taken to be in this order: %s", suggest.Some(own))
	}
	return nil
}

// matchClasses finds the class of each folder.
func (r *pictureReader) matchClasses() error {
	if len(r.classes) < 2 {
		return fmt.Errorf("the classes are %q, want two or more", r.classes)
	}
	r.labels = map[string]int{}
	return cmp.Or(r.matchFolders(r.train), r.matchFolders(r.validation), r.matchFolders(r.test))
}

// matchFolders is matchClasses for one part of the split, in which two spellings are two classes.
func (r *pictureReader) matchFolders(part album) error {
	taken := map[int]string{} // the folder of each class
	for _, name := range part.classes() {
		label := findClass(r.classes, name)
		if label < 0 {
			return fmt.Errorf("there is a folder %q, want one of the %d classes %s",
				name, len(r.classes), suggest.Some(r.classes))
		}
		if other, found := taken[label]; found && norm.NFC.String(other) != norm.NFC.String(name) {
			return fmt.Errorf("the folders %q and %q would both be the class %q, want one",
				other, name, r.classes[label])
		}
		r.labels[name], taken[label] = label, name
	}
	return nil
}

// findClass returns the place of a folder's class, by its name or by its number. It is negative if there is none.
func findClass(classes []string, folder string) int {
	if label := slices.Index(classes, folder); label >= 0 {
		return label
	}
	if label := notation.FindName(lists.Map(classes, norm.NFC.String), norm.NFC.String(folder)); label >= 0 {
		return label
	}
	n, err := strconv.Atoi(folder)
	if err == nil && n < len(classes) && !slices.ContainsFunc(classes, notation.IsNumber) {
		return n
	}
	return -1
}

func (r *pictureReader) takeShape(like *samples.Schema, size [2]int) error {
	r.format = FormatFor(like, "")
	switch {
	case r.format.planes() == 0:
		return fmt.Errorf("the model takes samples of the shape %v, want one that takes pictures", r.format.Shape)
	case size != [2]int{} && size != [2]int(r.format.Shape[len(r.format.Shape)-2:]):
		return fmt.Errorf("the pictures are to be %d high and %d wide, want the model's shape %v", size[0], size[1], r.format.Shape)
	}
	return nil
}

// The longest side that pictures keep by default, and the longest that they can be given.
const maxSide, maxPictureSide = 64, 2048

// measure reads the headers of an album's pictures, unless that has been done.
func (r *pictureReader) measure(a album) error {
	paths := lists.Filter(a.paths(), func(path string) bool { return r.headers[path].ColorModel == nil })
	headers := make([]image.Config, len(paths))
	err := r.each("measuring pictures", len(paths), func(i int) (err error) {
		headers[i], _, err = measurePicture(paths[i])
		return err
	})
	for i, path := range paths {
		r.headers[path] = headers[i]
	}
	return err
}

// chooseShape takes the commonest size of the training pictures, and color unless all are gray.
func (r *pictureReader) chooseShape(size [2]int) error {
	if err := r.measure(r.train); err != nil {
		return err
	}
	paths := r.train.paths()
	configs := lists.Map(paths, func(path string) image.Config { return r.headers[path] })
	counts, most, typical := map[[2]int]int{}, 0, ""
	for i, c := range configs {
		own := [2]int{c.Height, c.Width}
		if counts[own]++; counts[own] > most {
			most, typical = counts[own], paths[i]
		}
	}
	upright, err := decodePicture(typical)
	if err != nil {
		return err
	}
	commonest := [2]int{upright.Bounds().Dy(), upright.Bounds().Dx()}
	scale := min(1, maxSide/float64(max(commonest[0], commonest[1])))
	side := func(axis int) int { return max(1, int(math.Round(scale*float64(commonest[axis])))) }
	size = cmp.Or(size, [2]int{side(0), side(1)})
	r.format.Shape = size[:]
	if slices.ContainsFunc(configs, func(c image.Config) bool { return c.ColorModel != color.GrayModel && c.ColorModel != color.Gray16Model }) {
		r.format.Shape = []int{3, size[0], size[1]}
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
func (r *pictureReader) read(a album) (set *Set, err error) {
	if a == nil {
		return nil, nil
	}
	labels := lists.Flat(a.classes(), func(class string) []int {
		return slices.Repeat([]int{r.labels[class]}, len(a[class]))
	})
	if r.format.PixelMax == 0 {
		set, err = readSetOf(r, a.paths(), labels, toByte, samples.FromImages[int])
	} else {
		asItIs := func(share float32) float32 { return share }
		set, err = readSetOf(r, a.paths(), labels, asItIs, samples.FromScaledImages)
	}
	if err != nil {
		return nil, err
	}
	if r.binary {
		return set.Binary(), nil
	}
	return set.WithClasses(r.classes)
}

func toByte(share float32) byte { return byte(share*255 + 0.5) }

// readSetOf returns a set of some pictures, whose pixels it stores as a P each.
func readSetOf[P byte | float32](r *pictureReader, paths []string, labels []int, store func(share float32) P,
	newSet func(pixels []P, shape, labels []int, classes int) (*Set, error),
) (*Set, error) {
	size := lists.Product(r.format.Shape)
	bytes := float64(len(paths)) * float64(size) * float64(binary.Size(P(0)))
	if err := memory.Check(fmt.Sprintf("%d pictures of the shape %v", len(paths), r.format.Shape), bytes); err != nil {
		return nil, err
	}
	pixels := make([]P, len(paths)*size)
	var counting sync.Mutex
	err := r.each("reading pictures", len(paths), func(i int) error {
		p, err := r.format.Read(paths[i])
		for k, share := range p.Features {
			pixels[i*size+k] = store(share)
		}
		counting.Lock()
		defer counting.Unlock()
		r.count(p)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newSet(pixels, r.format.Shape, labels, len(r.classes))
}

func (r *pictureReader) count(p Picture) {
	if p.Resized {
		r.resized++
	}
	if p.Inverted {
		r.inverted++
	}
	if p.Clipped {
		r.clipped++
	}
	if p.Has16Bits {
		r.deep++
	}
}

// allNotes returns the notes, once the pictures are read.
func (r *pictureReader) allNotes() []string {
	if r.inverted > 0 {
		r.note("inverted %d pictures, since the model has learned from light ones on dark", r.inverted)
	}
	if frame := r.format.frame(); r.resized > 0 {
		r.note("scaled %d pictures to fit a frame %d wide and %d high", r.resized, frame.Dx(), frame.Dy())
	}
	if r.clipped > 0 {
		r.note("clipped the values above white, which is %v, in %d pictures", r.format.PixelMax, r.clipped)
	}
	if r.deep > 0 && r.format.PixelMax == 0 {
		r.note("read only the top 8 of the 16 bits of %d pictures, as the model stores no value of white", r.deep)
	}
	return r.notes
}

// readPictures is readData for a folder.
func readPictures(ctx context.Context, d *Data, dir string, o TableOptions) error {
	r, err := openPictures(ctx, dir, o)
	if err != nil {
		return err
	}
	if o.Like != nil && o.Like.Fingerprint == "" { // training makes a binary classifier of an imported model, with these names
		r.binary = false
	}
	if r.test != nil && (o.TestShare != 0 || o.TestFile != "") {
		return fmt.Errorf("%s has its own test folder, so --test and --test-share do not apply", dir)
	}
	if o.Validation < 0 && r.validation != nil {
		r.validation, r.notes = nil, append(r.notes, "left out the validation folder")
	} else if r.validation != nil {
		r.notes = append(r.notes, "validates on the validation folder, in place of a share of the training pictures")
	}
	if err := r.settleWhite(o); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	var errs [3]error
	d.Train, errs[0] = r.read(r.train)
	d.Validation, errs[1] = r.read(r.validation)
	d.Test, errs[2] = r.read(r.test)
	d.Schema, d.Notes = samples.ImageSchema(r.format.Shape, r.classes), r.allNotes()
	d.Schema.PixelMax = r.format.PixelMax
	if like := o.Like; like != nil && (r.binary || slices.Equal(like.Targets[0].Categories, r.classes)) {
		d.Schema.Targets = like.Targets
	}
	return cmp.Or(errs[:]...)
}

// readTestPictures is readLabeled for a folder: of a split, it reads the test pictures.
func readTestPictures(ctx context.Context, s *samples.Schema, dir string, o ReadOptions) (samples.Rows, error) {
	var rows samples.Rows
	r, err := openPictures(ctx, dir, TableOptions{Like: s})
	if err != nil {
		return rows, err
	}
	scored := r.test
	if scored == nil {
		scored = r.train
	}
	r.format = FormatFor(s, o.Learned)
	if err := r.takeWhite(o.PixelMax, s); err != nil {
		return rows, fmt.Errorf("%s: %w", dir, err)
	}
	rows.Set, err = r.read(scored)
	rows.Notes = r.allNotes()
	return rows, err
}
