package cli

import (
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestTheCollectorHearsOfTheCgroupsLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	t.Setenv("GOMEMLIMIT", "")
	limitHeap(memlimit.Limit(10e9))
	if got := debug.SetMemoryLimit(-1); got != 9e9 {
		t.Errorf("the collector's limit is %d, want nine tenths of the cgroup's", got)
	}
}
