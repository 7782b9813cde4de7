//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// oneProc tells a child what it would find out by itself, had it been pinned from its start.
const oneProc = "GOMAXPROCS=1"

// takeCores pins this process, with its clients, to one core, and returns another for the servers.
func takeCores() (serverCore int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, errors.New("the benchmark needs two cores")
	}
	runtime.GOMAXPROCS(1)
	return cores[len(cores)-1], pin(os.Getpid(), cores[0])
}

func pin(pid, core int) error {
	var set unix.CPUSet
	set.Set(core)
	// The second pass catches threads that were born during the first.
	for range 2 {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(id, &set); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// usage is what some processes have used so far.
type usage struct {
	at       time.Time
	cpu      time.Duration
	resident float64
}

func usageOf(pids ...int) usage {
	total := usage{at: time.Now()}
	for _, pid := range pids {
		// This is the clock that clock_getcpuclockid gives.
		var spent unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &spent) == nil {
			total.cpu += time.Duration(spent.Nano())
		}
		kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", pid), "RssAnon"), " kB"), 64)
		total.resident += kib * 1024
	}
	return total
}

func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func describeMachine() string {
	load, _ := os.ReadFile("/proc/loadavg")
	recent, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%s, %d cores, %s, load average %s", procField("/proc/cpuinfo", "model name"), runtime.NumCPU(), runtime.Version(), recent)
}
