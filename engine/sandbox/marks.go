package sandbox

import (
	"meshup/engine/sandbox/internal/operators"
	"meshup/engine/sandbox/internal/webhooks"
)

// SignedBy is an annotation on the ConfigMap istio-ca-root-cert. It holds the common name of the CA from cacerts that istiod signs with.
const SignedBy = operators.SignedBy

// InjectedTwice is the annotation of a pod that two of Istio's webhooks matched.
const InjectedTwice = webhooks.InjectedTwice
