package child

import "syscall"

// The death signal also ends a child that is stopped, and so cannot notice its pipe closing.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
