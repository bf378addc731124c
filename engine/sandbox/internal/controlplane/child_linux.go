package controlplane

import "syscall"

// childAttributes make a child die with the thread that started it. Its own process
// group keeps a terminal's Ctrl-C from taking the cluster away under a graceful exit.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
