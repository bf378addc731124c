//go:build !unix

package gate

import "os/exec"

// cancelWithChildren has no process groups to use here, so only the command itself is ended.
func cancelWithChildren(*exec.Cmd) {}
