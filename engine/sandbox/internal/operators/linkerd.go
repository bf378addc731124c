package operators

import (
	"context"
	"crypto/x509"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/pki"
)

// identity is Linkerd's identity service. It reads the trust roots only at start, and reloads its issuer live.
type identity struct {
	*cluster.Cluster
	program *cluster.Program
	loaded  map[types.UID]credentials
}

type credentials struct{ roots, cert, key string }

func registerLinkerdIdentity(c *cluster.Cluster) {
	i := &identity{Cluster: c, loaded: map[types.UID]credentials{}}
	i.program = c.Program("linkerd-identity", func(pod *corev1.Pod) bool { return pod.Labels["linkerd.io/control-plane-component"] == "identity" })
	c.Loop(i.reload, i.program, c.Secrets)
}

func (i *identity) reload(ctx context.Context) error {
	for _, pod := range i.program.Ready() {
		secret, hasSecret := i.Secrets.Get(pod.Namespace, "linkerd-identity-issuer")
		roots, hasRoots := i.ConfigMaps.Get(pod.Namespace, "linkerd-identity-trust-roots")
		if !hasSecret || !hasRoots {
			continue
		}
		now := credentials{roots: roots.Data["ca-bundle.crt"], cert: string(secret.Data["crt.pem"]), key: string(secret.Data["key.pem"])}
		if now.cert == "" {
			now.cert = string(secret.Data[corev1.TLSCertKey])
			now.key = string(secret.Data[corev1.TLSPrivateKeyKey])
		}
		if before, started := i.loaded[pod.UID]; started {
			now.roots = before.roots
			if now != before {
				if err := i.announce(ctx, pod.Namespace, now.verify()); err != nil {
					return err
				}
			}
		}
		i.loaded[pod.UID] = now
	}
	return nil
}

func (i *identity) announce(ctx context.Context, namespace string, rejection error) error {
	deployment, err := i.Client.AppsV1().Deployments(namespace).Get(ctx, "linkerd-identity", metav1.GetOptions{})
	if err != nil {
		return cluster.IgnoreNotFound(err)
	}
	about := corev1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: deployment.Name, UID: deployment.UID}
	if rejection != nil {
		i.Event(ctx, about, "linkerd-identity", corev1.EventTypeWarning, "IssuerUpdateSkipped", "Skipping issuer update: "+rejection.Error())
	} else {
		i.Event(ctx, about, "linkerd-identity", corev1.EventTypeNormal, "IssuerUpdated", "Updated identity issuer")
	}
	return nil
}

func (c credentials) verify() error {
	issuer, err := pki.Parse([]byte(c.cert), []byte(c.key))
	if err != nil {
		return err
	}
	if !issuer.TLS.Leaf.IsCA {
		return errors.New("the issuer certificate is not a CA")
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	options.Roots.AppendCertsFromPEM([]byte(c.roots))
	options.Intermediates.AppendCertsFromPEM(issuer.CertPEM)
	_, err = issuer.TLS.Leaf.Verify(options)
	return err
}
