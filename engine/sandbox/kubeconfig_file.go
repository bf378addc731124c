package sandbox

import (
	"errors"
	"os"
	"path/filepath"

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
	file, err := os.CreateTemp(filepath.Dir(path), ".kubeconfig-*")
	if err != nil {
		return problem.Problem{Object: path, Cause: "cannot be written: " + err.Error(), Next: "name a file in a folder that you can write to"}
	}
	_, err = file.Write(s.Kubeconfig())
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
