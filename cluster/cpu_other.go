//go:build !unix

package cluster

import "time"

// processCPU is not measured here, so admission goes by tick lateness alone.
func processCPU() time.Duration { return 0 }
