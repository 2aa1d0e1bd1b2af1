//go:build !unix && !windows

package parallel

import "time"

func processTime() time.Duration { return 0 }
