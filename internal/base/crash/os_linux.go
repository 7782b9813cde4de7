package crash

import (
	"os"

	"golang.org/x/sys/unix"
)

// shrink makes a pipe hold one page. If that fails, a short report may not hold its process back.
func shrink(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize()) }

// executable is this very program, even if a deploy has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }
