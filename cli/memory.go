package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitHeap makes the garbage collector keep below a limit, unless GOMEMLIMIT names another.
func limitHeap(limit memlimit.Provider) {
	_, _ = memlimit.Set(memlimit.WithProvider(limit)) // without a cgroup there is none to set
}

// paceCollector lets garbage grow to a fixed amount, and not to the size of all that is live. A large heap
// is mostly numbers, which cost the collector nothing to pass over. It looks again after each collection.
func paceCollector() {
	const garbage, leastPercent, mostPercent = 100 << 20, 10, 100
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*garbage/(live[0].Value.Uint64()+1), leastPercent), mostPercent)))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
