package npy

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// WriteRecording writes a .npz file of a matrix with some name, and of the names of its columns as "names".
func WriteRecording(w io.Writer, name string, rows [][]float32, columns []string) error {
	longest := 1
	for _, c := range columns {
		longest = max(longest, utf8.RuneCountInString(c))
	}
	text := make([]rune, len(columns)*longest)
	for i, c := range columns {
		copy(text[i*longest:], []rune(c))
	}
	archive := zip.NewWriter(w)
	return cmp.Or(
		writeArray(archive, name, "<f4", fmt.Sprintf("%d, %d", len(rows), len(columns)), slices.Concat(rows...)),
		writeArray(archive, "names", fmt.Sprint("<U", longest), fmt.Sprint(len(columns), ","), text),
		archive.Close())
}

func writeArray(archive *zip.Writer, name, descr, shape string, values any) error {
	w, err := archive.Create(name + ".npy")
	if err != nil {
		return err
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, shape)
	header += strings.Repeat(" ", 63-(len(magic)+4+len(header))%64) + "\n"
	_, err = w.Write(append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(header))), header...))
	return cmp.Or(err, binary.Write(w, binary.LittleEndian, values))
}
