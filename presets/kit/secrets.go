package kit

import (
	"cmp"
	"crypto/rand"
	"time"

	"meshup/engine/pki"
	"meshup/engine/text"
	"meshup/presets/spec"
)

// KeepPair returns the certificate that a Secret holds as NAME.crt and NAME.key, or a new one if that no longer meets
// the request. issuer is nil for one that signs itself. A failure is reported, and gives nil.
func KeepPair(env *spec.Env, kept spec.Secret, name string, request pki.Request, issuer *pki.Pair) *pki.Pair {
	pair, err := pki.Keep(pki.Own(kept.Data[name+".crt"], kept.Data[name+".key"]), request, issuer, time.Now())
	if env.Fail(err) {
		return nil
	}
	return pair
}

// KeepPassword returns the password that a Secret holds at a key, or draws one.
func KeepPassword(kept spec.Secret, key string) []byte {
	return []byte(cmp.Or(string(kept.Data[key]), rand.Text()))
}

// Credential returns the user's value for a key of a Secret, else fallback. A secret value that is not at hand stays as installed.
func Credential(kept spec.Secret, key, users, fallback string) []byte {
	if users == text.Masked {
		users = string(kept.Data[key])
	}
	return []byte(cmp.Or(users, fallback))
}
