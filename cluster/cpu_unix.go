//go:build unix

package cluster

import (
	"syscall"
	"time"
)

// processCPU is the CPU time that the process has used, or 0 if that is unknown.
func processCPU() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
