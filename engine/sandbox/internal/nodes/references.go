package nodes

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

// reference is a pod's need for a Secret or ConfigMap, and for a key of it if key is set.
type reference struct {
	kind, name, key string
	optional        *bool
}

// mountVolumes reports whether all that the pod mounts exists.
func (s *step) mountVolumes(ctx context.Context) bool {
	mounted := true
	for _, volume := range s.pod.Spec.Volumes {
		if err := s.resolve(ctx, volumeReferences(volume)); err != nil {
			s.event(ctx, "", corev1.EventTypeWarning, "FailedMount", fmt.Sprintf("MountVolume.SetUp failed for volume %q : %v", volume.Name, err))
			mounted = false
		}
	}
	return mounted
}

// configure reports whether all that the container's environment names exists.
func (s *step) configure(ctx context.Context, c *container, spec *corev1.Container) bool {
	err := s.resolve(ctx, envReferences(spec))
	if err != nil {
		c.state = waiting("CreateContainerConfigError", err.Error())
		s.event(ctx, spec.Name, corev1.EventTypeWarning, "Failed", "Error: "+err.Error())
	}
	return err == nil
}

func (s *step) resolve(ctx context.Context, references []reference) error {
	for _, ref := range references {
		// The controller manager gives every namespace kube-root-ca.crt within a moment.
		if ref.optional != nil && *ref.optional || ref.name == "kube-root-ca.crt" {
			continue
		}
		hasKey, err := s.lookUp(ctx, ref)
		if err == nil && ref.key != "" && !hasKey {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", ref.key, ref.kind, s.pod.Namespace, ref.name)
		}
		if err != nil {
			// Its creation wakes the pod; this covers an API server that was away.
			s.again(10 * time.Second)
			return err
		}
	}
	return nil
}

// lookUp asks the API server when the cache has nothing, so that lag causes no false Event.
func (s *step) lookUp(ctx context.Context, ref reference) (hasKey bool, err error) {
	core, namespace := s.cluster.Client.CoreV1(), s.pod.Namespace
	if ref.kind == kindSecret {
		secret, ok := s.cluster.Secrets.Get(namespace, ref.name)
		if !ok {
			if secret, err = core.Secrets(namespace).Get(ctx, ref.name, metav1.GetOptions{}); err != nil {
				return false, kubeletWording(err, "secret", ref.name)
			}
		}
		_, hasKey = secret.Data[ref.key]
		return hasKey, nil
	}

	configMap, ok := s.cluster.ConfigMaps.Get(namespace, ref.name)
	if !ok {
		if configMap, err = core.ConfigMaps(namespace).Get(ctx, ref.name, metav1.GetOptions{}); err != nil {
			return false, kubeletWording(err, "configmap", ref.name)
		}
	}
	_, hasKey = configMap.Data[ref.key]
	return hasKey, nil
}

// kubeletWording names a missing object in the singular, unlike the API server.
func kubeletWording(err error, kind, name string) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s %q not found", kind, name)
	}
	return err
}

func volumeReferences(volume corev1.Volume) []reference {
	var references []reference
	if v := volume.Secret; v != nil {
		references = append(references, reference{kind: kindSecret, name: v.SecretName, optional: v.Optional})
	}
	if v := volume.ConfigMap; v != nil {
		references = append(references, reference{kind: kindConfigMap, name: v.Name, optional: v.Optional})
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if v := source.Secret; v != nil {
				references = append(references, reference{kind: kindSecret, name: v.Name, optional: v.Optional})
			}
			if v := source.ConfigMap; v != nil {
				references = append(references, reference{kind: kindConfigMap, name: v.Name, optional: v.Optional})
			}
		}
	}
	return references
}

func envReferences(spec *corev1.Container) []reference {
	var references []reference
	for _, source := range spec.EnvFrom {
		if v := source.SecretRef; v != nil {
			references = append(references, reference{kind: kindSecret, name: v.Name, optional: v.Optional})
		}
		if v := source.ConfigMapRef; v != nil {
			references = append(references, reference{kind: kindConfigMap, name: v.Name, optional: v.Optional})
		}
	}

	for _, env := range spec.Env {
		if env.ValueFrom == nil {
			continue
		}
		if v := env.ValueFrom.SecretKeyRef; v != nil {
			references = append(references, reference{kind: kindSecret, name: v.Name, key: v.Key, optional: v.Optional})
		}
		if v := env.ValueFrom.ConfigMapKeyRef; v != nil {
			references = append(references, reference{kind: kindConfigMap, name: v.Name, key: v.Key, optional: v.Optional})
		}
	}
	return references
}
