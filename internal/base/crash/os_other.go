//go:build !linux

package crash

import "os"

func shrink(*os.File) {}

func executable() (string, error) { return os.Executable() }
