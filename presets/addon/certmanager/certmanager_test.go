package certmanager_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/versions"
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
		solverLabels := regexp.MustCompile(`solver-extra-labels=([^"]*)`).FindAllString(addontest.Field(t, p, "Deployment/cert-manager ..args"), -1)
		if versions.AtLeast(version, "1.21") {
			assert.Equal(t, []string{"solver-extra-labels=team=platform"}, solverLabels)
		}
		assert.Equal(t, "cert-manager", addontest.Field(t, p, `Deployment/cert-manager .spec.template.metadata.labels.app\.kubernetes\.io/name`))
	})
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "certManager", "", map[string]string{
		"namespace: Certs":          "not a valid name",
		"values: {replicaCuont: 2}": "no such key",
	})
}
