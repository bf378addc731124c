package values

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACredentialInsideAValueIsFound(t *testing.T) {
	for _, value := range []string{
		"https://t0ken@git.example.com/repo", "https://example.com/hook?a=b&token=t0ken", "https://blob.example.com/x?sv=1&sig=t0ken",
		"host=db user=app password=t0ken sslmode=require", "Server=db;Pwd=t0ken;", "app:t0ken@tcp(db:3306)/shop", "run --db-password=t0ken",
		`{"user":"app","password":"t0ken"}`, "level: debug\nurl: https://example.com/?api_key=t0ken\n",
	} {
		replaced := WithStandIns(map[string]any{"setting": value}, nil, Unrelated)
		assert.NotContains(t, replaced["setting"], "t0ken")
	}
	for _, key := range []string{"DB_PASS", "dbPass", "smtp.pwd"} {
		assert.Len(t, SecretLooking(map[string]any{key: "x"}), 1, key)
	}

	assert.Empty(t, SecretLooking(map[string]any{"bypass": "x", "proxy_pass": "http://web", "values": []any{
		"ssh://git@example.com/repo", "example.com/app@sha256:abc", "https://example.com/?page=2", "--password=$(PASSWORD)", "--use-token=true",
		"dedicated=mesh:NoSchedule", "https://example.com/@team",
	}}))
}
