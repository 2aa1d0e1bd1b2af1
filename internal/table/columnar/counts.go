package columnar

import (
	"bytes"
	"encoding/binary"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Arrow's library allocates for a schema's lists by the counts that it states. Running out of memory cannot be
// recovered from, so these functions first go through the lists. They panic where one reaches beyond its buffer.

// The places of the fields of Arrow's flatbuffers.
const (
	footerSchema, footerMetadata = 1, 4
	messageHeader                = 2
	schemaFields, schemaMetadata = 1, 2
	fieldChildren, fieldMetadata = 5, 6
)

// checkFooter takes a whole Feather file.
func checkFooter(r *bytes.Reader) {
	const trailer = len("size") + len("ARROW1")
	end := make([]byte, trailer)
	if _, err := r.ReadAt(end, r.Size()-int64(trailer)); err != nil {
		panic(err)
	}
	footer := make([]byte, min(int64(binary.LittleEndian.Uint32(end)), r.Size()))
	if _, err := r.ReadAt(footer, r.Size()-int64(trailer+len(footer))); err != nil {
		panic(err)
	}
	root := rootOf(footer)
	root.list(footerMetadata)
	root.checkSchema(footerSchema)
}

// checkMessage takes the one with a schema, after its marker and its length.
func checkMessage(stream []byte) {
	rootOf(bytes.TrimPrefix(stream, []byte{0xff, 0xff, 0xff, 0xff})[4:]).checkSchema(messageHeader)
}

// A node is a table of a flatbuffer.
type node struct {
	flatbuffers.Table
	// left is the number of further entries that the buffer has room for.
	left *int
}

func rootOf(buffer []byte) node {
	return node{flatbuffers.Table{Bytes: buffer}, new(len(buffer) / flatbuffers.SizeUOffsetT)}.at(0)
}

func (n node) at(pointer flatbuffers.UOffsetT) node {
	n.Pos = n.Indirect(pointer)
	return n
}

// offset returns that of a field in the table, or 0 if it is absent.
func (n node) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(n.Offset(flatbuffers.VOffsetT(4 + 2*field)))
}

func (n node) list(field int) (entries []node) {
	offset := n.offset(field)
	if offset == 0 {
		return nil
	}
	if *n.left -= n.VectorLen(offset); *n.left < 0 {
		panic(errDamaged)
	}
	for i := range n.VectorLen(offset) {
		entries = append(entries, n.at(n.Vector(offset)+flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT)))
	}
	return entries
}

func (n node) checkSchema(field int) {
	schema := n.at(n.Pos + n.offset(field))
	schema.list(schemaMetadata)
	for fields := schema.list(schemaFields); len(fields) > 0; {
		fields[0].list(fieldMetadata)
		fields = append(fields[1:], fields[0].list(fieldChildren)...)
	}
}
