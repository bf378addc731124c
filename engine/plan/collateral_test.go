package plan

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/record"
)

func TestAMarkToKeepSparesADependentHoweverItIsSpelled(t *testing.T) {
	planner := &Planner{Inventory: &record.Inventory{Components: []record.Entry{{Name: "db", Release: "db", Namespace: "data"}}}}
	r := planner.newRun(t.Context(), Request{Remove: []string{"db"}})
	r.claims = func() map[string]*Step { return nil }

	owner := object.New(object.ConfigMap("data", "owner"), nil)
	owner.SetUID("owner")

	for policy, want := range map[string]bool{"keep": true, "Keep": true, " keep ": true, "": false} {
		dependent := kube.Metadata{
			Ref: object.Secret("data", "password"), UID: "password", Owners: []metav1.OwnerReference{{UID: "owner"}},
			Annotations: map[string]string{helm.NameAnnotation: "db", helm.NamespaceAnnotation: "data", helm.PolicyAnnotation: policy},
		}
		traced := r.newTrace(&Step{}, &kube.Scan{Objects: []kube.Metadata{dependent}})
		traced.follow(owner)

		spared, doomed := slices.Contains(traced.spared, dependent.Ref), traced.doomed[dependent.UID]
		if spared != want || doomed == want {
			t.Errorf("policy %q: spared is %v and doomed is %v, want spared to be %v", policy, spared, doomed, want)
		}
	}
}
