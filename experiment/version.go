package experiment

import "runtime/debug"

const module = "github.com/coppice-ml/coppice"

// Version returns the version of Coppice in this program, as the go command recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
