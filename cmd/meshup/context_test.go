package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/presets/ops/opstest"
)

func TestCommandsThatNeedOnlyTheContextReadTheFileAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	// The kubeconfig lacks that context, so this error shows that the file was no hindrance, and which cluster was meant.
	const soughtProd = `"prod", which the kubeconfig does not have`
	opstest.Write(t, ".", "kubeconfig", "{apiVersion: v1, kind: Config, contexts: [{name: test, context: {cluster: none}}]}")

	for name, c := range map[string]struct{ config, flags, want string }{
		"a mistake elsewhere":              {"context: prod\nistio: {revisons: []}", "", soughtProd},
		"a context that is no name":        {"context: [prod]", "", "meshup.yaml:2: context: expected text, found a list"},
		"a misspelt key":                   {"contxt: prod", "", "meshup.yaml:2: contxt: is not a key"},
		"helmfile's key":                   {"kubeContext: prod", "", "meshup.yaml:2: kubeContext: is not a key"},
		"a misspelt key, and the flag":     {"Context: prod", "--context prod", `has no context "prod"`},
		"another context than the flag's":  {"context: prod", "--context test", `this file is for "prod"`},
		"no YAML":                          {"context: [", "", "meshup.yaml"},
		"no YAML, but the context by flag": {"context: [", "--context prod", `has no context "prod"`},
		"a named file that is missing":     {"", "-f other.yaml", "other.yaml: does not exist"},
	} {
		opstest.Write(t, ".", "meshup.yaml", opstest.Header+c.config)
		for _, command := range []string{"history", "certs", "status", "outdated", "open grafana --no-browser"} {
			_, stderr := withoutCluster(t, command+" --kubeconfig kubeconfig "+c.flags)
			assert.Contains(t, stderr, c.want, "%s, with %s", command, name)
		}
	}

	opstest.Write(t, ".", "meshup.yaml", opstest.Header+"context: prod\nistio: {revisons: []}")
	_, stderr := withoutCluster(t, "import --kubeconfig kubeconfig")
	assert.Contains(t, stderr, soughtProd)
}

func TestAMisspeltContextNeverSendsAChangeToTheCurrentCluster(t *testing.T) {
	t.Chdir(t.TempDir())
	opstest.Write(t, ".", "kubeconfig", "{apiVersion: v1, kind: Config, current-context: test, contexts: [{name: test, context: {cluster: none}}]}")
	opstest.Write(t, ".", "meshup.yaml", opstest.Header+"contxt: prod")

	for _, command := range []string{"apply", "uninstall", "restart", "upgrade 1.30.3", "canary promote", "canary rollback", "undo"} {
		_, stderr := withoutCluster(t, command+" --yes --kubeconfig kubeconfig")
		assert.Contains(t, stderr, "meshup.yaml:2: contxt", command)
	}
}
