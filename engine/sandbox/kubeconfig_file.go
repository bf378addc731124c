package sandbox

import (
	"os"

	"github.com/moby/sys/atomicwriter"
	"k8s.io/client-go/tools/clientcmd"

	"meshup/engine/problem"
)

// CheckKubeconfigTarget refuses a path that holds anything but an earlier sandbox's kubeconfig.
func CheckKubeconfigTarget(path string) error {
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		return nil // writing reports a path that cannot be used
	}
	if config, err := clientcmd.Load(data); err == nil && len(config.Contexts) == 1 && config.Contexts["sandbox"] != nil {
		return nil
	}
	return problem.Problem{Object: path, Cause: "already exists, and is not a sandbox's kubeconfig", Next: "name a new file"}
}

// WriteKubeconfig writes Kubeconfig to a private file, which appears whole or not at all.
func (s *Sandbox) WriteKubeconfig(path string) error {
	if err := atomicwriter.WriteFile(path, s.Kubeconfig(), 0o600); err != nil {
		return problem.Problem{Object: path, Cause: "cannot be written: " + err.Error(), Next: "name a file in a folder that you can write to"}
	}
	return nil
}
