package protofile

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
	"github.com/coppice-ml/coppice/onnx/source"
)

// Write replaces a file by a model.
func Write(path string, m *pb.Model) error {
	if size := proto.Size(m); size > limit.ONNXBytes {
		return fmt.Errorf("the file would have %d bytes, want at most the %d that ONNX allows", size, limit.ONNXBytes)
	}
	content, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return files.Replace(path, content)
}

// firstOpsets has, for each version of the format from 4 on, the first opset that came with it.
var firstOpsets = []int{9, 10, 11, 12, 15, 19, 21, 23, 24, 25}

// NewModel returns that of a graph, in the earliest version of the format that has its opset.
func NewModel(g *pb.Graph, opset int, metadata map[string]string) *pb.Model {
	later, _ := slices.BinarySearch(firstOpsets, opset+1)
	m := &pb.Model{IrVersion: new(int64(3 + max(later, 1))), ProducerName: new("coppice"), Graph: g}
	m.OpsetImport = []*pb.OperatorSet{{Domain: new(""), Version: new(int64(opset))}}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		m.MetadataProps = append(m.MetadataProps, &pb.Entry{Key: &key, Value: new(metadata[key])})
	}
	return m
}

// Encode is the reverse of [Decode], for a graph whose constants all have their data.
func Encode(g *source.Graph) *pb.Model {
	encoded := &pb.Graph{
		Name: new("coppice"), Node: lists.Map(g.Nodes, encodeNode),
		Input: lists.Map(g.Inputs, encodePort), Output: lists.Map(g.Outputs, encodePort),
	}
	for _, name := range slices.Sorted(maps.Keys(g.Constants)) {
		encoded.Initializer = append(encoded.Initializer, encodeTensor(name, g.Constants[name]))
	}
	return NewModel(encoded, g.Opset, g.Metadata)
}

func encodeTensor(name string, c source.Constant) *pb.Tensor {
	dims := lists.Map(c.Shape, func(length int) int64 { return int64(length) })
	return &pb.Tensor{Name: &name, DataType: new(int32(c.Type.Number())), Dims: dims, RawData: c.Data}
}

func encodePort(p source.Port) *pb.ValueInfo {
	t := &pb.TensorType{ElemType: new(int32(p.Type.Number()))}
	if p.Dims != nil {
		t.Shape = &pb.Shape{Dim: lists.Map(p.Dims, encodeDim)}
	}
	return &pb.ValueInfo{Name: &p.Name, Type: &pb.Type{TensorType: t}}
}

func encodeDim(d source.Dim) *pb.Dimension {
	switch {
	case d.Length > 0:
		return &pb.Dimension{DimValue: new(int64(d.Length))}
	case d.Name != "":
		return &pb.Dimension{DimParam: &d.Name}
	}
	return new(pb.Dimension)
}

func encodeNode(n source.Node) *pb.Node {
	encoded := &pb.Node{Name: &n.Name, OpType: &n.Op, Input: n.In, Output: n.Out}
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		encoded.Attribute = append(encoded.Attribute, encodeAttribute(name, n.Attributes[name]))
	}
	return encoded
}

func encodeAttribute(name string, a source.Attribute) *pb.Attribute {
	encoded := &pb.Attribute{Name: &name, Type: &a.Kind}
	var numbers source.Array
	if a.Numbers != nil {
		numbers = a.Numbers.Array()
	}
	switch {
	case a.Kind == Float && len(numbers.Floats) == 1:
		encoded.F = &numbers.Floats[0]
	case a.Kind == Int && len(a.Ints) == 1:
		encoded.I = &a.Ints[0]
	case a.Kind == Text && len(a.Texts) == 1:
		encoded.S = append([]byte{}, a.Texts[0]...)
	case a.Kind == Tensor && a.Numbers != nil:
		encoded.T = encodeTensor("", *a.Numbers)
	default:
		encoded.Floats, encoded.Ints = numbers.Floats, a.Ints
		encoded.Strings = lists.Map(a.Texts, func(text string) []byte { return []byte(text) })
	}
	return encoded
}
