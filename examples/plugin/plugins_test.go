package main

import (
	"testing"

	"github.com/coppice-ml/coppice/plugintest"
	"github.com/coppice-ml/coppice/pruning"
)

func TestPlugIns(t *testing.T) {
	plugintest.Strategy(t, func() pruning.Strategy { return movement })
	plugintest.Strategy(t, func() pruning.Strategy { return halving{} })
	plugintest.Initializer(t, signs)
}
