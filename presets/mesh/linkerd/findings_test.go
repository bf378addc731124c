package linkerd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMarksThatDoNothingAreReported(t *testing.T) {
	inject, shield := map[string]string{injectAnnotation: "enabled"}, map[string]string{webhooksLabel: "disabled"}
	for _, c := range []struct {
		metav1.ObjectMeta
		cause string
	}{
		{metav1.ObjectMeta{Name: "annotated", Annotations: inject}, ""},
		{metav1.ObjectMeta{Name: "both", Annotations: inject, Labels: inject}, ""},
		{metav1.ObjectMeta{Name: "hiddenFromInjector", Labels: shield}, ""},
		{metav1.ObjectMeta{Name: "labelled", Labels: inject}, "Linkerd reads only the annotation"},
		{metav1.ObjectMeta{Name: "contrary", Annotations: inject, Labels: shield}, "the injector is never called"},
		{metav1.ObjectMeta{Name: "kube-system", Annotations: inject}, "the injector is never called"},
	} {
		found := idleMarks([]*corev1.Namespace{{ObjectMeta: c.ObjectMeta}})
		if c.cause == "" {
			assert.Empty(t, found, c.Name)
		} else if assert.Len(t, found, 1, c.Name) {
			assert.Contains(t, found[0].Cause, c.cause, c.Name)
		}
	}
}

func TestAnExtensionAtAnotherVersionIsReportedOnce(t *testing.T) {
	deployment := func(extension, version string) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{extensionLabel: extension, versionLabel: version}}}
	}
	all := []*appsv1.Deployment{
		deployment("viz", "edge-25.10.7"),
		deployment("viz", "edge-25.10.7"),
		deployment("multicluster", "edge-26.6.3"),
		deployment("own", ""),
		deployment("", "1.0"),
	}
	found := extensionSkew(deployment("", "edge-26.6.3"), all)
	require.Len(t, found, 1)
	assert.Equal(t, "extension viz", found[0].Object)
	assert.Equal(t, "is at edge-25.10.7, and the control plane at edge-26.6.3", found[0].Cause)
	assert.Empty(t, extensionSkew(nil, all))
}
