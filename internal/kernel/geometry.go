package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
)

func (m Image) String() string { return fmt.Sprintf("%d × %d × %d", m.Channels, m.Height, m.Width) }

// Check returns an error unless the image has a size that the kernels take.
func (m Image) Check() error {
	if min(m.Channels, m.Height, m.Width) < 1 || float64(m.Channels)*float64(m.Height)*float64(m.Width) > limit.Image {
		return fmt.Errorf("an image is %v, want a channel, a row and a column or more, and at most %d values", m, limit.Image)
	}
	return nil
}

// fit returns the window with its defaults, and the image of its positions in another.
func (w Window) fit(in Image, channels int, stride [2]int) (_ Window, out Image, err error) {
	for axis := range w.Size {
		w.Stride[axis], w.Dilation[axis] = cmp.Or(w.Stride[axis], stride[axis]), cmp.Or(w.Dilation[axis], 1)
	}
	steps := slices.Concat(w.Size[:], w.Stride[:], w.Dilation[:])
	if slices.Min(steps) < 1 || slices.Min(w.Padding[:]) < 0 || max(slices.Max(steps), slices.Max(w.Padding[:])) > limit.Width {
		return w, out, fmt.Errorf("the window is %+v, want a size, stride and dilation from 1, and a padding from 0, up to %d", w, limit.Width)
	}
	if err := in.Check(); err != nil {
		return w, out, err
	}
	if out = w.Over(in, channels); out.Size() == 0 {
		return w, out, fmt.Errorf("the image is %v, want one that the window %+v fits into", in, w)
	}
	return w, out, out.Check()
}

// NewConvolution returns a checked geometry, in which a stride, dilation or number of groups of 0 has become 1.
func NewConvolution(in Image, w Window, groups, filters int) (c Convolution, err error) {
	if filters < 1 || filters > limit.Width {
		return c, fmt.Errorf("there are %d filters, want 1 to %d", filters, limit.Width)
	}
	c = Convolution{In: in, Groups: cmp.Or(groups, 1)}
	switch c.Window, c.Out, err = w.fit(in, filters, [2]int{1, 1}); {
	case err != nil:
		return c, err
	case c.Groups < 1 || in.Channels%c.Groups != 0 || filters%c.Groups != 0:
		return c, fmt.Errorf("there are %d groups, want a divisor of the %d channels and of the %d filters", c.Groups, in.Channels, filters)
	case c.Scratch() > MaxScratch || float64(in.Channels)*float64(c.Size[0]*c.Size[1]) > limit.Width:
		return c, fmt.Errorf("the window %+v is too large for an image of %v, want less padding or a smaller window", c.Window, in)
	}
	return c, nil
}

// Places returns the number of places in a filter, which are the columns of the matrix.
func (c Convolution) Places() int { return c.In.Channels / c.Groups * c.Size[0] * c.Size[1] }
