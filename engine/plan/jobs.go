package plan

import "meshup/engine/object"

// expires reports whether Kubernetes deletes an object once it has finished. Its absence is then no drift.
func expires(o object.Object) bool {
	return o.GetKind() == "Job" && object.Map(o.Object, "spec")["ttlSecondsAfterFinished"] != nil
}

// rerunExpiredJobs makes them anew with a new revision, as Helm does.
func rerunExpiredJobs(step *Step) {
	for _, c := range step.Changes {
		if c.Wanted != nil && c.Live == nil && expires(c.Wanted) {
			c.Op = Create
		}
	}
}
