package nodes

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
)

const (
	provisioner   = "meshup.sandbox/volumes"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

// AssignLoadBalancers gives each LoadBalancer Service an address from a range kept for documentation.
func AssignLoadBalancers(c *cluster.Cluster) {
	serial := 0
	queue := c.NewQueue(1, func(ctx context.Context, name cache.ObjectName) error {
		service, ok := c.Services.Get(name.Namespace, name.Name)
		if !ok || service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 ||
			c.Faults.OnService(service, fault.NoLoadBalancerAddress) {
			return nil
		}
		address := cmp.Or(service.Spec.LoadBalancerIP, fmt.Sprintf("192.0.2.%d", serial%254+1))
		serial++
		service = service.DeepCopy()
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
		_, err := c.Client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
		return err
	})
	c.Services.OnChange(func(service *corev1.Service) { queue.Add(cache.MetaObjectToName(service)) })
	c.Faults.OnChange(func(fault.Fault) {
		for _, service := range c.Services.List() {
			queue.Add(cache.MetaObjectToName(service))
		}
	})
}

// CreateDefaultStorageClass creates the class "standard".
func CreateDefaultStorageClass(ctx context.Context, c *cluster.Cluster) error {
	_, err := c.Client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: provisioner,
	}, metav1.CreateOptions{})
	return err
}

// ProvisionVolumes acts as the provisioner of every StorageClass.
func ProvisionVolumes(c *cluster.Cluster) {
	core := c.Client.CoreV1()
	claims := cluster.Watch(c, core.RESTClient(), "persistentvolumeclaims", &corev1.PersistentVolumeClaim{})
	provision := c.NewQueue(1, func(ctx context.Context, name cache.ObjectName) error {
		claim, ok := claims.Get(name.Namespace, name.Name)
		// The controller manager sets this annotation once the claim's class exists and wants a volume.
		const wanted = "volume.kubernetes.io/storage-provisioner"
		if !ok || claim.Spec.VolumeName != "" || claim.Spec.StorageClassName == nil || claim.Annotations[wanted] == "" {
			return nil
		}
		_, err := core.PersistentVolumes().Create(ctx, volumeFor(claim, claim.Annotations[wanted]), metav1.CreateOptions{})
		return cluster.IgnoreExists(err)
	})
	claims.OnChange(func(claim *corev1.PersistentVolumeClaim) { provision.Add(cache.MetaObjectToName(claim)) })

	reclaim := c.NewQueue(1, func(ctx context.Context, name cache.ObjectName) error {
		return cluster.IgnoreNotFound(core.PersistentVolumes().Delete(ctx, name.Name, metav1.DeleteOptions{}))
	})
	cluster.Watch(c, core.RESTClient(), "persistentvolumes", &corev1.PersistentVolume{}).OnChange(func(v *corev1.PersistentVolume) {
		if v.Status.Phase == corev1.VolumeReleased && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			reclaim.Add(cache.MetaObjectToName(v))
		}
	})
}

func volumeFor(claim *corev1.PersistentVolumeClaim, driver string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              *claim.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			// A CSI source, since the controller manager would try to delete a host path itself.
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "meshup.sandbox", VolumeHandle: name}},
		},
	}
}
