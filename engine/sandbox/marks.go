package sandbox

import "meshup/engine/sandbox/internal/operators"

// SignedBy is an annotation on the ConfigMap istio-ca-root-cert. It holds the common name of the CA from cacerts that istiod signs with.
const SignedBy = operators.SignedBy
