package watch

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// The kinds that are read most.
var (
	Pods           = corev1.SchemeGroupVersion.WithKind("Pod")
	Events         = corev1.SchemeGroupVersion.WithKind("Event")
	Namespaces     = corev1.SchemeGroupVersion.WithKind("Namespace")
	Deployments    = appsv1.SchemeGroupVersion.WithKind("Deployment")
	ReplicaSets    = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	StatefulSets   = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	DaemonSets     = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	Budgets        = policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")
	EndpointSlices = discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice")
)
