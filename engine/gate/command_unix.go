//go:build unix

package gate

import (
	"os/exec"
	"syscall"
)

// cancelWithChildren gives the command a process group of its own, so that what a script has started does not outlive a timeout or a stop.
func cancelWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
