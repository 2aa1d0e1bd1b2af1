package models

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/layers"
)

type namedModel struct {
	name  string
	build func(Config) (*layers.Network, error)
}

var named = []namedModel{
	{"lenet-300-100", LeNet300100},
	{"lenet-4x300", LeNet4x300},
}

// Names returns the names that [ByName] knows.
func Names() []string {
	var names []string
	for _, m := range named {
		names = append(names, m.name)
	}
	return names
}

// ByName builds the model with one of the [Names], or for a name such as
// "mlp-256-64" the [MLP] with those hidden layers.
func ByName(_ context.Context, name string, c Config) (*layers.Network, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return named[i].build(c)
	}
	if hidden, ok := hiddenSizes(name); ok {
		return MLP(c, hidden...)
	}
	return nil, fmt.Errorf("unknown model %q, want %s, or hidden sizes as in mlp-256-64", name, strings.Join(Names(), ", "))
}

func hiddenSizes(name string) (hidden []int, ok bool) {
	parts := strings.Split(name, "-")
	for _, part := range parts[1:] {
		size, err := strconv.Atoi(part)
		if err != nil {
			return nil, false
		}
		hidden = append(hidden, size)
	}
	return hidden, parts[0] == "mlp"
}
