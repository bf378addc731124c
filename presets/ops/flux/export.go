// Package flux turns a plan that is in place into a kustomization with which Flux takes its releases over.
package flux

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/engine/gitops"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
)

// DefaultName is what `flux bootstrap` calls both its namespace and its GitRepository.
const DefaultName = "flux-system"

// Options say where an export goes.
type Options struct {
	Dir string
	// Namespace is that of Flux's resources, and GitSource the GitRepository there that holds Dir.
	Namespace, GitSource string
}

// Export is a kustomization that has yet to be written.
type Export struct {
	// Files holds each file's text, by its path under Dir with slashes.
	Files map[string]string
	// Secrets are what the files refer to in place of secret values. They are in clear, and are never written to Dir.
	Secrets []object.Object
	// Problems say what cannot be carried over. Nothing may be written while one blocks.
	Problems problem.List
}

// exporter is one export in the making.
type exporter struct {
	Options
	Export
	plan *plan.Plan
	// cluster is nil for a plan that was only rendered.
	cluster     *kube.Cluster
	kubeVersion string
	owners      *gitops.Finder
	checkout    checkout

	// resources are the files that the kustomization lists, and repositories the sources so far, by name.
	resources    []string
	repositories map[string]object.Object
}

// Build exports every step of a plan. cluster may be nil.
func Build(ctx context.Context, planned *plan.Plan, cluster *kube.Cluster, kubeVersion string, options Options) *Export {
	e := &exporter{
		Options: options, Export: Export{Files: map[string]string{}}, plan: planned, cluster: cluster, kubeVersion: kubeVersion,
		owners: gitops.NewFinder(ctx, cluster), repositories: map[string]object.Object{},
	}
	e.checkNames()
	e.findCheckout()
	if e.Problems.Err() != nil {
		return &e.Export
	}

	e.addDirectObjects()
	for _, step := range planned.Steps {
		if step.Release != nil {
			e.addRelease(step)
		}
	}
	e.addResource("sources.yaml", inOrder(e.repositories)...)
	e.Files["kustomization.yaml"] = object.YAML(map[string]any{
		"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": slices.Sorted(slices.Values(e.resources)),
	})

	e.sayWhatIsLeft()
	e.Problems = e.Problems.Map(planned.Masker.Safe).Unique()
	return &e.Export
}

func (e *exporter) checkNames() {
	if faults := validation.IsDNS1123Label(e.Namespace); len(faults) > 0 {
		e.refuse("--flux-namespace", "is not the name of a namespace", "name the one that Flux's resources are in, such as "+DefaultName)
	}
	if faults := validation.IsDNS1123Subdomain(e.GitSource); len(faults) > 0 {
		e.refuse("--git-source", "is not the name of a GitRepository", "`flux get sources git` lists them")
	}
	for _, step := range e.plan.Steps {
		if faults := validation.IsDNS1123Subdomain(step.Name); len(faults) > 0 {
			e.refuse(text.Line(step.Name), "cannot name a HelmRelease", "give it a name of lower-case letters, digits and dashes")
		}
	}
}

// addResource adds a file of objects to the kustomization.
func (e *exporter) addResource(path string, objects ...object.Object) {
	if len(objects) > 0 {
		e.Files[path] = object.Manifest(objects)
		e.resources = append(e.resources, path)
	}
}

func inOrder(byName map[string]object.Object) (objects []object.Object) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects
}

func (e *exporter) sayWhatIsLeft() {
	var orphans, hooks, secrets []string
	for _, entry := range e.plan.Orphans {
		orphans = append(orphans, entry.Name)
	}
	for _, step := range e.plan.Steps {
		if slices.ContainsFunc(step.Content.Hooks, runsOnUpgrade) {
			hooks = append(hooks, step.Name)
		}
	}
	for _, secret := range e.Secrets {
		secrets = append(secrets, object.RefOf(secret).String())
	}

	e.warn("these are installed but not in the config, and are not exported", orphans, "put them back in the file, or remove them with `meshup apply --prune`")
	e.warn("Flux takes a release over by upgrading it, so these charts' upgrade hooks will run once", hooks, "")
	e.warn("the export refers to these for its secret values, and Flux leaves a release alone until its Secret is there", secrets,
		"run the same command with --show-secrets, and pipe that to `kubectl apply --server-side -f -`, or encrypt it for Git")
}

func (e *exporter) refuse(subject, cause, next string) {
	e.Problems = append(e.Problems, problem.Problem{Object: subject, Cause: cause, Next: next})
}

// warn says nothing if there is no evidence.
func (e *exporter) warn(cause string, evidence []string, next string) {
	if len(evidence) > 0 {
		e.Problems = append(e.Problems, problem.Problem{Warning: true, Cause: cause, Evidence: evidence, Next: next})
	}
}
