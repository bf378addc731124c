package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"meshup/engine/problem"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

// findPrograms returns each program's path, preferring meshup's cache to PATH.
func findPrograms() (map[string]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("finding the sandbox's programs: %w", err)
	}
	bin := filepath.Join(cache, "meshup", "tools", "bin")
	paths := map[string]string{}
	var missing []string
	for _, name := range []string{etcd, apiServer, controllerManager, scheduler} {
		path, err := exec.LookPath(filepath.Join(bin, name))
		if err != nil {
			path, err = exec.LookPath(name)
		}
		if err != nil {
			missing = append(missing, name)
		}
		paths[name] = path
	}

	if len(missing) > 0 {
		return nil, problem.Problem{
			Object: "sandbox",
			Cause:  fmt.Sprintf("cannot find %s in %s or on PATH", strings.Join(missing, ", "), bin),
			Next:   "run `make tools` in meshup's source folder, or put etcd and the Kubernetes 1.34 server programs on PATH",
		}
	}
	return paths, nil
}

type process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

func startProcess(dir, path string, args ...string) (*process, error) {
	name := filepath.Base(path)
	p := &process{name: name, logPath: filepath.Join(dir, name+".log"), cmd: exec.Command(path, args...), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, log, log
	// The user's proxy and ETCD_* settings must not reach the children. Collecting
	// garbage less often trades memory for a quicker start.
	p.cmd.Env = []string{"GOGC=400", "GOMEMLIMIT=1500MiB"}
	p.cmd.SysProcAttr = childAttributes()

	started := make(chan error)
	go func() {
		// The death signal follows the starting thread, so keep that thread for the child's life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // watch reports the exit, from ProcessState
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return p, nil
}

// kill skips a graceful shutdown, since the data is thrown away.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already exited
	<-p.exited
}

// watch calls fail if the process exits before ctx ends.
func (p *process) watch(ctx context.Context, fail context.CancelCauseFunc) {
	select {
	case <-ctx.Done():
	case <-p.exited:
		log, _ := os.ReadFile(p.logPath) // the exit is worth reporting even without its log
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		fail(problem.Problem{
			Object:   "sandbox",
			Cause:    fmt.Sprintf("%s stopped (%s)", p.name, p.cmd.ProcessState),
			Evidence: lines[max(0, len(lines)-10):],
			Next:     "check that " + p.cmd.Path + " runs on this machine; the sandbox is made for Kubernetes 1.34",
		})
	}
}
