//go:build purego || !(amd64 || arm64)

package kernel

func vectorPaths() []*path { return nil }

func (*path) learning() *learningKernels { return &learningPlain }
