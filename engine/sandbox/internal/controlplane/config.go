package controlplane

import (
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// egressConfig sends all that the API server would dial to one Unix socket: Service and
// pod addresses belong to somebody's real network, and so does a webhook given by URL.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}
`

// Kubeconfig returns a self-contained kubeconfig for server, which presents the Serving
// certificate. It is an administrator's, unless it is given a user to impersonate.
func (c *ControlPlane) Kubeconfig(server, user string, groups []string) []byte {
	const name = "sandbox"
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: c.ca.CertPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: c.token, Impersonate: user, ImpersonateGroups: groups}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		panic(err) // plain strings always encode
	}
	return config
}

func (c *ControlPlane) writeFiles() error {
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt":          c.ca.CertPEM,
		"serving.crt":     c.Serving.CertPEM,
		"serving.key":     c.Serving.KeyPEM,
		"accounts.key":    signingKey,
		"tokens.csv":      []byte(c.token + ",sandbox-admin,sandbox-admin,system:masters\n"),
		"egress.yaml":     fmt.Appendf(nil, egressConfig, c.EgressSocket()),
		"controller.conf": c.Kubeconfig(c.RESTConfig().Host, "", nil),
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func etcdFlags() []string {
	return []string{
		"--data-dir=etcd-data",
		"--listen-client-urls=unix://" + etcdSocket,
		"--advertise-client-urls=unix://" + etcdSocket,
		"--listen-peer-urls=unix://" + etcdPeerSocket,
		"--initial-advertise-peer-urls=unix://" + etcdPeerSocket,
		"--initial-cluster=default=unix://" + etcdPeerSocket,
		"--heartbeat-interval=50",
		"--election-timeout=250",
		"--unsafe-no-fsync",
		"--logger=zap",
		"--log-level=error",
	}
}

func (c *ControlPlane) apiServerFlags() []string {
	return []string{
		"--etcd-servers=unix://" + filepath.Join(c.Dir, etcdSocket),
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port=" + c.port,
		"--tls-cert-file=serving.crt",
		"--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv",
		"--anonymous-auth=false",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=accounts.key",
		"--service-account-signing-key-file=accounts.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged",
		"--disable-admission-plugins=TaintNodesByCondition",
		"--egress-selector-config-file=egress.yaml",
		"--kubelet-preferred-address-types=InternalIP",
		"--profiling=false",
	}
}

func clientFlags() []string {
	return []string{
		"--kubeconfig=controller.conf",
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
}

func controllerManagerFlags() []string {
	return append(clientFlags(),
		// Simulated nodes send no heartbeats.
		"--controllers=*,-node-lifecycle-controller",
		"--service-account-private-key-file=accounts.key",
		"--root-ca-file=ca.crt",
		"--flex-volume-plugin-dir=volume-plugins",
	)
}
