package kernel

import "unsafe"

// An element is what the sources of a product are made of: floats, or the levels of a [Quantizer].
type element interface{ float32 | byte }

func sizeOf[E element]() int { return int(unsafe.Sizeof(E(0))) }

func bytesOf[E element](values []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[E]())
}

// elementsOf returns the memory of some floats as elements.
func elementsOf[E element](values []float32) []E {
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values)/sizeOf[E]())
}

// spreadBytes is how far a spread may write beyond a run. It may read twice as far.
const spreadBytes = 32

// A spreadRun has the place of some elements, that of their first source, and their number. The last field is 1 for padding.
type spreadRun = [4]int32

// A spread makes the same copies of each channel of an image. It goes through its runs in order, and then pads the holes.
type spread struct {
	runs  []spreadRun
	holes []uint32
	// stride is the distance between the sources of a run, and end the place after the last element.
	stride, end int
}

// addRow appends a row of some width, whose first element comes from a row and a column of the image.
func (s *spread) addRow(target, width int, in Image, y, x int) {
	s.end = target + width
	first, last := inside(x, s.stride, width, in.Width)
	if y < 0 || y >= in.Height || first == last {
		s.addRun(spreadRun{int32(target), 0, int32(width), 1})
		return
	}
	for column := range width {
		if column < first || column >= last {
			s.holes = append(s.holes, uint32(target+column))
		}
	}
	if x >= -Margin { // so the run may start with its holes, where it is aligned
		first = 0
	}
	s.addRun(spreadRun{int32(target + first), int32(y*in.Width + x + first*s.stride), int32(last - first), 0})
}

// addRun joins a run to the one before it, if that would get there by going on.
func (s *spread) addRun(r spreadRun) {
	if n := len(s.runs); n > 0 {
		last := &s.runs[n-1]
		if gap := r[0] - last[0]; last[3] == r[3] && (r[3] == 1 || r[1]-last[1] == gap*int32(s.stride)) {
			last[2] = gap + r[2]
			return
		}
	}
	s.runs = append(s.runs, r)
}

// spreadChannels copies channels that lie some pitches apart, after a [Margin] in src. Each has four bytes of padding.
func spreadChannels[E element](s *spread, dst, src []E, paddings []uint32, dstPitch, srcPitch int) {
	size, channels := sizeOf[E](), len(paddings)
	require((channels-1)*dstPitch+s.end+spreadBytes/size <= len(dst), "an image's copies lack room")
	require(Margin+channels*srcPitch+2*spreadBytes/size <= len(src), "an image lacks its margins")
	do := active.spread
	if s.stride > 2 {
		do = spreadPlain
	}
	do(bytesOf(dst), bytesOf(src), s.runs, s.holes, paddings, dstPitch, srcPitch, size, s.stride)
}

// spreadPlain takes elements of some size. The assembly takes strides of 1 and 2.
func spreadPlain(dst, src []byte, runs []spreadRun, holes, paddings []uint32, dstPitch, srcPitch, size, stride int) {
	if size == 1 {
		spreadElements(dst, src, runs, holes, paddings, dstPitch, srcPitch, stride)
		return
	}
	words := func(b []byte) []uint32 { return unsafe.Slice((*uint32)(unsafe.Pointer(&b[0])), len(b)/size) }
	spreadElements(words(dst), words(src), runs, holes, paddings, dstPitch, srcPitch, stride)
}

func spreadElements[E byte | uint32](dst, src []E, runs []spreadRun, holes, paddings []uint32, dstPitch, srcPitch, stride int) {
	for c, padding := range paddings {
		own := dst[c*dstPitch:]
		for _, r := range runs {
			y, x := own[r[0]:][:r[2]], src[Margin+c*srcPitch+int(r[1]):]
			switch {
			case r[3] == 1:
				for i := range y {
					y[i] = E(padding)
				}
			case stride == 1:
				copy(y, x)
			default:
				for i := range y {
					y[i] = x[i*stride]
				}
			}
		}
		for _, hole := range holes {
			own[hole] = E(padding)
		}
	}
}
