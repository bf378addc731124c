//go:build full

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/sandbox"
)

func TestFullFissionsWebhookCertificateMovesFromCertManager(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Do(u.Config("addons: {certManager: {}, fission: {}}"))

	u.Sandbox.ResetRequests()
	u.Do(u.Config("addons: {certManager: {}, fission: {webhookCertificate: meshup}}"))
	assert.Regexp(t, `(?s)DELETE \S+/certificates/.*PATCH \S+/secrets/fission-webhook-certs`, strings.Join(u.Writes(), "\n"))
	u.RequireSettled()
}
