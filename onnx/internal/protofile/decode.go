// Package protofile reads and writes the protobuf of an ONNX file.
package protofile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
	"github.com/coppice-ml/coppice/onnx/source"
)

// The types of attribute.
const (
	Float  = 1
	Int    = 2
	Text   = 3
	Tensor = 4
	Floats = 6
	Ints   = 7
	Texts  = 8
)

// Import makes a model of a file. Its errors name the file.
func Import(path string, o source.Options) (im *source.Import, err error) {
	err = files.Read(path, func(r io.Reader) error {
		content, err := io.ReadAll(io.LimitReader(r, limit.ONNXBytes))
		if err == nil {
			im, err = ImportContent(content, filepath.Dir(path), o)
		}
		return err
	})
	return im, err
}

// ImportContent is Import for a file's content. Weights may lie in further files in a folder, unless that is empty.
func ImportContent(content []byte, folder string, o source.Options) (*source.Import, error) {
	g, err := Decode(content, folder)
	if err != nil {
		return nil, err
	}
	return source.New(g, o)
}

// Decode returns the graph of a file.
func Decode(content []byte, folder string) (*source.Graph, error) {
	m := new(pb.Model)
	if countParts(content, m.ProtoReflect().Descriptor()) > limit.ONNXParts {
		return nil, fmt.Errorf("the file has more than %d nodes, names and other parts, want fewer", limit.ONNXParts)
	}
	if err := memory.Check("reading the file", 10*float64(len(content))); err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(content, m); err != nil || m.GetGraph() == nil {
		return nil, errors.New("the file is cut short, damaged or of another kind: want an ONNX model")
	}
	d := &decoder{folder: folder, room: freeBytes + bytesPerByte*float64(len(content))}
	g := d.graph(m)
	return g, d.err
}

// countParts counts the fields of a message that have a length, and theirs in turn, as far as they can be read.
func countParts(content []byte, message protoreflect.MessageDescriptor) (parts int) {
	for len(content) > 0 {
		number, kind, length := protowire.ConsumeField(content)
		if length < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(content)
			inner, _ := protowire.ConsumeBytes(content[tag:])
			if parts++; field.Message() != nil {
				parts += countParts(inner, field.Message())
			}
		}
		content = content[length:]
	}
	return parts
}

// A decoder keeps its first error.
type decoder struct {
	folder string
	// room is the number of bytes that sparse tensors may yet take once they are full.
	room float64
	// outside counts those that have been read from further files.
	outside float64
	err     error
}

func (d *decoder) fail(format string, args ...any) {
	d.err = cmp.Or(d.err, fmt.Errorf(format, args...))
}

func (d *decoder) graph(m *pb.Model) *source.Graph {
	g, given := &source.Graph{Constants: map[string]source.Constant{}, Metadata: map[string]string{}}, m.GetGraph()
	for _, set := range m.GetOpsetImport() {
		if isStandard(set.GetDomain()) {
			g.Opset = int(set.GetVersion())
		}
	}
	for _, e := range m.GetMetadataProps() {
		g.Metadata[e.GetKey()] = e.GetValue()
	}
	for _, t := range given.GetInitializer() {
		g.Constants[d.name(t.GetName())] = d.tensor(t)
	}
	for _, t := range given.GetSparseInitializer() {
		g.Constants[d.name(t.GetValues().GetName())] = d.sparseTensor(t)
	}
	for _, n := range lists.Map(given.GetNode(), d.node) {
		if c, ok := constantOf(n); ok {
			g.Constants[n.Out[0]] = c
		} else {
			g.Nodes = append(g.Nodes, n)
		}
	}
	isFed := func(p source.Port) bool { return g.Constants[p.Name].Type == "" } // older files list their constants too
	g.Inputs, g.Outputs = lists.Filter(lists.Map(given.GetInput(), d.port), isFed), lists.Map(given.GetOutput(), d.port)
	return g
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// name refuses one that a model file could not keep.
func (d *decoder) name(name string) string {
	if !utf8.ValidString(name) {
		d.fail("a name is %.80q, want one in UTF-8", name)
	}
	return name
}

func (d *decoder) port(v *pb.ValueInfo) source.Port {
	t := v.GetType().GetTensorType()
	p := source.Port{Name: d.name(v.GetName()), Type: source.TypeNumbered(int(t.GetElemType()))}
	if t.GetShape() != nil {
		p.Dims = []source.Dim{}
	}
	for _, dim := range t.GetShape().GetDim() {
		p.Dims = append(p.Dims, source.Dim{Length: int(max(0, min(dim.GetDimValue(), limit.ONNXBytes))), Name: dim.GetDimParam()})
	}
	return p
}

func (d *decoder) node(given *pb.Node) source.Node {
	n := source.Node{
		Name: given.GetName(),
		Op:   given.GetOpType(),
		In:   lists.Map(given.GetInput(), d.name),
		Out:  lists.Map(given.GetOutput(), d.name),
	}
	if !isStandard(given.GetDomain()) {
		n.Op = given.GetDomain() + "." + n.Op
	}
	for _, a := range given.GetAttribute() {
		if n.Attributes == nil {
			n.Attributes = map[string]source.Attribute{}
		}
		n.Attributes[a.GetName()] = d.attribute(a)
	}
	return n
}

func (d *decoder) attribute(given *pb.Attribute) source.Attribute {
	floats := func(values []float32, shape ...int) *source.Constant {
		return new(source.Array{Type: source.Float32, Shape: shape, Floats: values}.Constant())
	}
	a := source.Attribute{Kind: given.GetType()}
	switch a.Kind {
	case Float:
		a.Numbers = floats([]float32{given.GetF()})
	case Floats:
		a.Numbers = floats(given.GetFloats(), len(given.GetFloats()))
	case Int:
		a.Ints = []int64{given.GetI()}
	case Ints:
		a.Ints = given.GetInts()
	case Text:
		a.Texts = []string{string(given.GetS())}
	case Texts:
		a.Texts = lists.Map(given.GetStrings(), func(text []byte) string { return string(text) })
	case Tensor:
		a.Numbers = new(d.tensor(given.GetT()))
	case 0:
		d.fail("the attribute %.80q has no type, want one", given.GetName())
	}
	return a
}

// constantOf returns what a Constant node gives, if that is numbers.
func constantOf(n source.Node) (_ source.Constant, ok bool) {
	for _, a := range n.Attributes {
		switch {
		case n.Op != "Constant" || len(n.Attributes) > 1 || len(n.Out) != 1:
		case a.Numbers != nil:
			return *a.Numbers, true
		case slices.Contains([]int32{Int, Ints}, a.Kind):
			shape := []int{len(a.Ints)}
			if a.Kind == Int {
				shape = nil
			}
			return source.Array{Type: source.Int64, Shape: shape, Ints: a.Ints}.Constant(), true
		}
	}
	return source.Constant{}, false
}
