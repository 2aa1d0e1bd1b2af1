package matrices

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/internal/npy"
)

// IsSciPy reports whether an archive is one of scipy.sparse.save_npz.
func IsSciPy(archive npy.Archive) bool {
	_, hasFormat := archive["format"]
	_, hasData := archive["data"]
	return hasFormat && hasData
}

// ReadSciPy reads what scipy.sparse.save_npz writes. Its arrays pass through memory, and do not stay there.
func ReadSciPy(archive npy.Archive) (Matrix, error) {
	format, err := archive["format"].Read()
	if err != nil || !format.IsText() {
		return Matrix{}, cmp.Or(err, errDamaged)
	}
	var streams []*npy.Stream
	array := func(name string) vector {
		return func() (int, func() float64) {
			member, has := archive[name]
			if !has {
				return 0, nil
			}
			s, failure := member.Stream()
			if failure != nil {
				err = cmp.Or(err, fmt.Errorf("array %q: %w", name, failure))
				return 0, nil
			}
			streams = append(streams, s)
			return s.Len, s.Next
		}
	}
	var rows, columns vector
	switch name := format.Text(0, 0); name {
	case "csr":
		rows, columns = expanded(array("indptr")), array("indices")
	case "csc":
		rows, columns = array("indices"), expanded(array("indptr"))
	case "coo":
		rows, columns = array("row"), array("col")
	default:
		return Matrix{}, fmt.Errorf("the sparse format is %q, want csr, csc or coo, as tocsr() makes it", name)
	}
	m, damage := sparse(array("shape"), rows, columns, array("data"))
	for _, s := range streams {
		err = cmp.Or(err, s.Err)
	}
	return m, cmp.Or(err, damage)
}
