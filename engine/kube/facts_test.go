package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCloudsAreToldByVersionOrNodeLabel(t *testing.T) {
	for _, c := range []struct{ version, label, want string }{
		{"v1.34.1-eks-113cf36", "", "eks"},
		{"v1.34.1", "eks.amazonaws.com/nodegroup", "eks"},
		{"v1.34.1", "kubernetes.azure.com/cluster", "aks"},
		{"v1.34.1-gke.100", "", "gke"},
		{"v1.34.1", "kubernetes.io/os", ""},
	} {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{c.label: "x"}}}
		assert.Equal(t, c.want, Facts{Version: c.version, Nodes: []corev1.Node{node}}.platform(false), c)
	}
}
