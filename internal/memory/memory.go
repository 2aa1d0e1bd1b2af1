// Package memory refuses work that cannot fit, before the system would kill it.
package memory

import (
	"fmt"
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Bytes for each edge: of a wiring with weights while it is built, and of a
// network in training, with gradients, moments, transposes and a checkpoint.
const (
	BuiltEdge   = 24
	TrainedEdge = 72
)

// limit is the machine's memory or, if that is less, that of the container or job.
var limit = sync.OnceValue(func() float64 {
	least := math.Inf(1)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := source(); err == nil && bytes > 0 {
			least = min(least, float64(bytes))
		}
	}
	return least
})

// Check returns an error if something needs more bytes than there are.
func Check(what string, bytes float64) error {
	if bytes < 1<<26 || bytes <= limit() {
		return nil
	}
	return fmt.Errorf("%s needs about %.1f GB of memory, and there are %.1f GB", what, bytes/1e9, limit()/1e9)
}
