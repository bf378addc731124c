package gitops

import (
	"fmt"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// Check names the refusal to write what Flux or Argo CD would put back.
const Check problem.Check = "gitops-owner"

// Refusal says that the owner manages subject, and how to have it let go.
func (o *Owner) Refusal(subject string) problem.Problem {
	return problem.Problem{
		Check: Check, Object: subject, Cause: "is managed by " + o.String() + ", which would undo what meshup writes",
		Evidence: problem.Numbered(o.LetGo()), Next: "make the change in Git; or have it let go with these steps, which delete nothing that runs",
	}
}

// LetGo lists the steps after which the owner no longer manages its objects, and they are all still there.
func (o *Owner) LetGo() []string {
	var steps []string
	switch o.Kind {
	case HelmRelease:
		steps = []string{
			o.suspend(),
			"take the HelmRelease out of Git, and see that it is deleted; while it is suspended, that uninstalls nothing",
		}
	case Kustomization:
		steps = []string{"annotate each of these objects with " + reconcileMark + "=disabled", "take them out of Git"}
	case Application:
		steps = []string{
			"keep any parent Application or ApplicationSet from syncing or pruning it",
			"argocd app delete " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") + " --cascade=false",
			"take the Application out of Git",
		}
	}

	if o.live == nil && o.Kind != Kustomization {
		steps = append(steps, "meshup cannot see that "+o.Kind+" from here, so take "+o.mark()+" off the objects")
	}
	return steps
}

// LabelRefusal is Refusal for some labels of an object that stays the owner's.
func (o *Owner) LabelRefusal(ref object.Ref, keys []string) problem.Problem {
	p := problem.Problem{
		Check: Check, Object: ref.String(), Cause: "has " + strings.Join(keys, " and ") + " from " + o.String() + ", which would put that back",
		Next: "change the labels in Git; or have it leave them alone like this, and run the same command again",
	}
	switch o.Kind {
	case HelmRelease:
		p.Evidence = []string{o.suspend()}
	case Kustomization:
		annotate := fmt.Sprintf("kubectl annotate %s %s %s=disabled", strings.ToLower(ref.Kind), ref.Name, reconcileMark)
		if ref.Namespace != "" {
			annotate += " -n " + ref.Namespace
		}
		p.Evidence = []string{annotate}
	case Application:
		var pointers []string
		for _, key := range keys {
			pointers = append(pointers, pointerTo(key))
		}
		rule := fmt.Sprintf("{group: %q, kind: %s, name: %q, jsonPointers: [%s]}", ref.GVK().Group, ref.Kind, ref.Name, strings.Join(pointers, ", "))
		p.Evidence = []string{"add to its spec.ignoreDifferences: " + rule, "add to its spec.syncPolicy.syncOptions: " + respectIgnored}
	}
	return p
}

func (o *Owner) suspend() string { return "flux suspend helmrelease " + o.Name + " -n " + o.Namespace }

func (o *Owner) mark() string {
	if o.Kind == Application {
		return "the annotation " + trackingAnnotation
	}
	return "the label " + HelmReleaseLabel
}
