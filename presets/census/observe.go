package census

import (
	"meshup/engine/health"
	"meshup/presets/spec"
)

// Observe reads what a command decides from, and is judged by. It leaves out the pods and Secrets that the command has no need of.
func Observe(live *spec.Live, proxies spec.Proxies, command spec.Command) spec.Observed {
	observed := spec.Observed{ControlPlanes: ControlPlanes(live, proxies), Follows: map[string]string{}}
	for name, namespace := range plannedNamespaces(live) {
		observed.Follows[name] = proxies.Follows(namespace)
	}
	if command.ReadsWorkloads() {
		observed.Workloads = Take(live, proxies).Workloads
	}
	if rotatable, ok := proxies.(spec.Rotatable); ok && command.Rotates() {
		observed.Trust = rotatable.Trust()
	}
	return observed
}

// ControlPlanes lists the mesh's control planes, each with the fault that keeps it from serving.
func ControlPlanes(live *spec.Live, proxies spec.Proxies) []spec.ControlPlane {
	planes := proxies.ControlPlanes()
	for i, plane := range planes {
		for _, ref := range plane.Workloads {
			status := health.Check(live.Hub, health.Subject{Ref: ref})
			live.Behind = live.Behind || status.Unknown
			// While one replica serves, those that an autoscaler is still adding are no fault.
			failing := !status.Ready && status.Trouble != nil && status.Trouble.Hopeless
			if !status.Unknown && (status.AvailablePods == 0 || failing) {
				planes[i].Fault = status.Summary()
			}
		}
	}
	return planes
}
