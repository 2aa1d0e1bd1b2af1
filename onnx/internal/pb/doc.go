// Package pb has the messages of an ONNX file. Generating it needs protoc and protoc-gen-go.
package pb

//go:generate protoc --go_out=paths=source_relative:. coppice_onnx.proto
