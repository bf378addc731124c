package webhooks

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
)

// backend is a ready pod, reached through a Service.
type backend struct {
	cluster *cluster.Cluster
	service *corev1.Service
	pod     *corev1.Pod
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if b.cluster.Faults.OnService(b.service, fault.HangingWebhook) {
		<-r.Context().Done()
		return
	}

	var answer any
	if r.Method == http.MethodGet {
		answer = discovery(r.URL.Path)
	} else {
		answer, err = b.review(r.Context(), r.URL.Path, body)
	}

	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case answer == nil:
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the API server may have given up
	}
}

// discovery answers /apis/GROUP/VERSION for an aggregated API. Clients treat an empty
// list as a failure, so it offers one resource, which can be neither listed nor deleted.
func discovery(path string) any {
	groupVersion, ok := strings.CutPrefix(path, "/apis/")
	if !ok || strings.Count(groupVersion, "/") != 1 {
		return nil
	}
	return metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: groupVersion,
		APIResources: []metav1.APIResource{{Name: "simulations", SingularName: "simulation", Kind: "Simulation", Namespaced: true, Verbs: []string{"create"}}},
	}
}

func (b *backend) review(ctx context.Context, path string, body []byte) (any, error) {
	var kind metav1.TypeMeta
	if err := json.Unmarshal(body, &kind); err != nil {
		return nil, err
	}
	switch kind.Kind {
	case "AdmissionReview":
		return b.admit(ctx, path, body)
	case "ConversionReview":
		return convert(body)
	default:
		return nil, nil
	}
}

// convert changes only the version, which suits CRDs whose versions have the same fields.
func convert(body []byte) (any, error) {
	var review apiextensionsv1.ConversionReview
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			return nil, err
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: object})
	}
	return apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}, nil
}

// admit allows everything, and lets the meshes' injectors change new pods.
func (b *backend) admit(ctx context.Context, path string, body []byte) (any, error) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	request := review.Request
	answer := admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}}
	if request.Kind.Kind != "Pod" || request.Operation != admissionv1.Create {
		return answer, nil
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return nil, err
	}
	pod.Namespace = request.Namespace

	var injected bool
	var err error
	switch {
	case b.pod.Labels["app"] == "istiod" && strings.HasPrefix(path, "/inject"):
		injected, err = injectIstio(b.cluster, b.pod, pod)
	case b.pod.Labels["linkerd.io/control-plane-component"] == "proxy-injector":
		injected, err = injectLinkerd(ctx, b.cluster, b.pod.Namespace, pod)
	}
	if err != nil || !injected {
		return answer, err
	}
	answer.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	answer.Response.Patch, err = injectionPatch(pod)
	return answer, err
}

// injectionPatch sets every field that an injector may have changed.
func injectionPatch(pod *corev1.Pod) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	return json.Marshal([]operation{
		{"add", "/metadata/labels", pod.Labels},
		{"add", "/metadata/annotations", pod.Annotations},
		{"add", "/spec/containers", pod.Spec.Containers},
		{"add", "/spec/initContainers", append([]corev1.Container{}, pod.Spec.InitContainers...)},
	})
}

// addProxy adds a proxy that passes the restricted Pod Security level, as a native sidecar or a plain container.
func addProxy(pod *corev1.Pod, proxy corev1.Container, native bool) {
	proxy.SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if native {
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append([]corev1.Container{proxy}, pod.Spec.InitContainers...)
	} else {
		pod.Spec.Containers = append(pod.Spec.Containers, proxy)
	}
}
