package record

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// CreatedAnnotation marks a namespace that meshup created. No other is ever deleted.
const CreatedAnnotation = "meshup.io/created"

var errTerminating = errors.New("it is still being deleted")

// EnsureNamespace creates the records' namespace if it is missing, once any deletion of it has ended.
func EnsureNamespace(ctx context.Context, cluster *kube.Cluster) error {
	namespaces := cluster.Typed.CoreV1().Namespaces()
	again := func(err error) bool {
		return errors.Is(err, errTerminating) || apierrors.IsAlreadyExists(err) || kube.Passing(err)
	}
	return kube.Explain("create", object.Namespace(Namespace).String(), kube.RetryWhile(ctx, kube.RetryBound, again, func() error {
		found, err := namespaces.Get(ctx, Namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			meta := metav1.ObjectMeta{Name: Namespace, Annotations: map[string]string{CreatedAnnotation: "true"}}
			_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
		} else if err == nil && found.DeletionTimestamp != nil {
			err = errTerminating
		}
		return err
	}))
}

// Erase deletes the records, and their namespace if meshup created it. The inventory goes last, since it tells a second run that there is work left.
func Erase(ctx context.Context, cluster *kube.Cluster) error {
	home, err := cluster.Get(ctx, object.Namespace(Namespace))
	if err != nil {
		return err
	}
	if home != nil && object.Annotation(home, CreatedAnnotation) != "" {
		return cluster.Delete(ctx, object.RefOf(home))
	}
	ids, _ := RunIDs(ctx, cluster) // whoever may not list them has stored none
	var refs []object.Ref
	for _, id := range ids {
		refs = append(refs, RunRef(id))
	}
	for _, ref := range append(refs, ConfigRef, InventoryRef) {
		if err := cluster.Delete(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}
