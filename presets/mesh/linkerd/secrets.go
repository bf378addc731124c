package linkerd

import (
	"context"
	"encoding/base64"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
)

const (
	tlsType = "kubernetes.io/tls"
	// The issuer's Secret has these keys, in place of tls.crt and tls.key, under the chart's default scheme.
	chartCert, chartKey = "crt.pem", "key.pem"
)

// stored is a Secret as the cluster has it. live is nil if it has none.
type stored struct {
	ref  object.Ref
	live object.Object
	// request names cert-manager's Certificate that fills it, or is "".
	request string
}

// readStored looks the Certificate up, since its annotation on the Secret outlives it.
func readStored(ctx context.Context, get func(context.Context, object.Ref) object.Object, ref object.Ref) stored {
	s := stored{ref: ref, live: get(ctx, ref)}
	if name := s.annotation(kit.RequestAnnotation); name != "" && get(ctx, requestRef(ref.Namespace, name)) != nil {
		s.request = name
	}
	return s
}

func (s stored) data(key string) []byte {
	if s.live == nil {
		return nil
	}
	data, _ := base64.StdEncoding.DecodeString(object.Text(s.live.Object, "data", key)) // the API server encoded it
	return data
}

func (s stored) annotation(key string) string {
	if s.live == nil {
		return ""
	}
	return object.Annotation(s.live, key)
}

// pair returns nil when the keys do not hold a certificate and its key.
func (s stored) pair(certKey, keyKey string) *pki.Pair {
	pair, _ := pki.Parse(s.data(certKey), s.data(keyKey))
	return pair
}

func (s stored) tls() *pki.Pair { return s.pair("tls.crt", "tls.key") }
func (s stored) kept() bool     { return s.annotation(kit.KeptAnnotation) != "" }

// charted reports whether a chart made the Secret.
func (s stored) charted() bool {
	if s.live == nil {
		return false
	}
	release, _ := helm.Owner(s.live)
	return release != ""
}

func tlsData(pair *pki.Pair) map[string][]byte {
	return map[string][]byte{"tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM}
}
