package spec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/patch"
)

// Stack holds the top-level settings, which apply to every component.
type Stack struct {
	APIVersion       string            `yaml:"apiVersion" enum:"meshup/v1" doc:"The format of this file."`
	Extends          any               `yaml:"extends,omitempty" doc:"A file, or a list of files, that this one goes over by Helm's merge rules."`
	Context          string            `yaml:"context,omitempty" doc:"The kubeconfig context that this file is for. meshup uses it, and refuses any other."`
	Platform         string            `yaml:"platform,omitempty" enum:"gke,gcp,eks,aks,openshift,k3s,k3d,minikube,microk8s,generic" doc:"The kind of cluster, which sets CNI paths, private load balancers and platform objects. Detected when left out; gcp means gke."`
	Domain           string            `yaml:"domain,omitempty" doc:"The domain of the dashboards' external links, such as jaeger.DOMAIN."`
	Labels           map[string]string `yaml:"labels,omitempty" doc:"Labels for every object and pod. They never replace a chart's own, and never enter a selector."`
	NodeSelector     map[string]string `yaml:"nodeSelector,omitempty" doc:"Node labels that every pod must match, DaemonSets aside."`
	Tolerations      []Toleration      `yaml:"tolerations,omitempty" doc:"Tolerations for every pod."`
	ImageRegistry    string            `yaml:"imageRegistry,omitempty" doc:"A registry that takes the place of every image's host; the path stays."`
	ImagePullSecrets []string          `yaml:"imagePullSecrets,omitempty" doc:"Names of pull Secrets for every pod. Create them in each namespace."`
	Rollout          Rollout           `yaml:"rollout,omitempty" doc:"How workloads restart for a new proxy. Flags go over these."`
}

// Toleration is Kubernetes' own, with the config's tags.
type Toleration struct {
	Key               string `yaml:"key,omitempty" doc:"The taint's key."`
	Operator          string `yaml:"operator,omitempty" enum:"Equal,Exists" doc:"Whether the value must match."`
	Value             string `yaml:"value,omitempty" doc:"The taint's value."`
	Effect            string `yaml:"effect,omitempty" enum:"NoSchedule,PreferNoSchedule,NoExecute" doc:"The taint's effect; all when left out."`
	TolerationSeconds *int64 `yaml:"tolerationSeconds,omitempty" doc:"How long a NoExecute taint is tolerated."`
}

// PodTolerations returns the tolerations as a pod has them.
func (s Stack) PodTolerations() (tolerations []corev1.Toleration) {
	for _, t := range s.Tolerations {
		tolerations = append(tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value,
			Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds,
		})
	}
	return tolerations
}

// PullSecrets returns the pull secrets as a pod has them.
func (s Stack) PullSecrets() (secrets []map[string]string) {
	for _, name := range s.ImagePullSecrets {
		secrets = append(secrets, map[string]string{"name": name})
	}
	return secrets
}

// Image moves an image that reaches pods through a value, rather than a pod template, to the stack's registry.
func (s Stack) Image(image string) string { return patch.Image(image, s.ImageRegistry) }

// LabelsExcept returns the labels for a chart or an operator that would put them over its own, which are in selectors.
func (s Stack) LabelsExcept(own ...string) map[string]string {
	labels := maps.Clone(s.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(own, key) })
	return labels
}
