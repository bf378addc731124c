package knative

import (
	"context"
	"path"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/presets/spec"
)

// spareJobs keeps a change away from the operator's Jobs. They are named for Serving's version and cannot be
// edited, so while that version stays, the operator would fail on any change to their pods.
func spareJobs(ctx context.Context, env *spec.Env, resource, installed object.Object) {
	if installed == nil || object.Text(installed.Object, "spec", "version") != object.Text(resource.Object, "spec", "version") {
		return
	}
	keepJobOverrides(resource, installed)
	if slices.Equal(jobRegistry(resource), jobRegistry(installed)) {
		return
	}

	var names []string
	for _, job := range env.Find(ctx, "batch/v1", "Job", resource.GetNamespace(), "") {
		if isJob(job.GetGenerateName()) {
			names = append(names, job.GetName())
		}
	}
	if len(names) > 0 {
		env.Refuse("", "the operator cannot give another registry or pull secret to Jobs that exist",
			"run `kubectl -n "+resource.GetNamespace()+" delete job "+strings.Join(names, " ")+"`, then apply again; the operator makes them anew")
	}
}

// isJob tells a Job's generateName, which ends in a dash, from a Deployment's name.
func isJob(name string) bool {
	return strings.HasSuffix(name, "-") && slices.ContainsFunc(servingWorkloads, func(w workload) bool { return w.name == name })
}

// keepJobOverrides leaves the Jobs' labels and placement as they are installed.
func keepJobOverrides(resource, installed object.Object) {
	find := func(o object.Object, name string) map[string]any {
		all := object.Maps(o.Object, "spec", "workloads")
		if i := slices.IndexFunc(all, func(override map[string]any) bool { return override["name"] == name }); i >= 0 {
			return all[i]
		}
		return nil
	}

	var kept []any
	for _, override := range object.Maps(resource.Object, "spec", "workloads") {
		name := object.Text(override, "name")
		if !isJob(name) {
			kept = append(kept, override)
		} else if before := find(installed, name); before != nil {
			kept = append(kept, before)
		}
	}
	for _, before := range object.Maps(installed.Object, "spec", "workloads") {
		if name := object.Text(before, "name"); isJob(name) && find(resource, name) == nil {
			kept = append(kept, before)
		}
	}

	fields := object.Ensure(resource.Object, "spec")
	delete(fields, "workloads")
	if len(kept) > 0 {
		fields["workloads"] = kept
	}
}

// jobRegistry lists where the Jobs' images come from. Their tags are left out: one changes only with the Job's name.
func jobRegistry(resource object.Object) (sources []string) {
	registry := object.Map(resource.Object, "spec", "registry")
	for _, secret := range object.Maps(registry, "imagePullSecrets") {
		sources = append(sources, object.Text(secret, "name"))
	}
	for _, w := range servingWorkloads {
		if isJob(w.name) {
			sources = append(sources, path.Dir(object.Text(registry, "override", w.name+"/"+w.container)))
		}
	}
	return sources
}
