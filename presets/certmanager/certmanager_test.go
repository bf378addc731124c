package certmanager_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/presets/addontest"
	"meshup/presets/ops/opstest"
)

func TestRender(t *testing.T) {
	addontest.EachVersion(t, "cert-manager", func(t *testing.T, version string) {
		p := addontest.Render(t, version, "addons: {certManager: {version: VERSION, namespace: certs}}"+addontest.Stack)
		assert.Contains(t, addontest.Names(p, "CustomResourceDefinition"), "certificates.cert-manager.io")
		assert.Empty(t, addontest.Names(p, "Job"))
		assert.Equal(t, "certs", opstest.Find(t, p, "Deployment", "cert-manager-webhook").GetNamespace())
		assert.Contains(t, addontest.Field(t, p, "Deployment/cert-manager .spec.template.spec.containers[0].args"),
			"--acme-http01-solver-image=mirror.example.com/all/jetstack/cert-manager-acmesolver:"+version)
	})
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "certManager", "", map[string]string{
		"namespace: Certs":          "not a valid name",
		"values: {replicaCuont: 2}": "no such key",
	})
}
