package plan

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
)

var immutable = regexp.MustCompile(`(?i)immutable|may not change|cannot change|updates to .* are forbidden|can not be less than|must support resize`)

// rehearse sends the patch as a dry run. That finds changes to immutable fields
// now, and clears seeming drift that is only the server's own defaulting.
func (r *run) rehearse(ctx context.Context, c *Change, direct bool) error {
	patchType, patch, err := c.comparison.Patch()
	if err != nil {
		return invalid(c, err)
	}
	if c.Ref.Kind == object.KindCRD && !c.Drift && !direct {
		return nil
	}

	client, _ := r.Cluster.Resource(c.Ref)
	free := r.live.takeSlot()
	result, err := client.Patch(ctx, c.Ref.Name, patchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: kube.FieldManager})
	free()
	switch {
	case err == nil && (c.Drift || direct) && reflect.DeepEqual(c.comparison.Project(result), c.comparison.Before):
		c.Op, c.Drift = None, false
	case (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)) && immutable.MatchString(err.Error()):
		p := problem.Problem{
			Object: c.Ref.String(), Cause: "the change is to a field that cannot be changed", Evidence: refusedFields(err),
			Next: "undo the change, or delete the object and apply again, which makes it anew",
		}
		if apierrors.IsForbidden(err) && c.Ref.Kind == "PersistentVolumeClaim" {
			p.Cause = "cannot grow: its StorageClass does not allow volume expansion"
		}
		if HoldsData(c.Ref) {
			p.Next = "undo the change: making the object anew would lose its data, unless you copy that out first"
		}
		return p
	}
	return nil // any other refusal may not hold once the needs are in place
}

// refusedFields names the fields without the API server's dump of their values, which may be secret.
func refusedFields(err error) (fields []string) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			fields = append(fields, cause.Field+": "+strings.TrimSpace(cause.Message[strings.LastIndex(cause.Message, ": ")+1:]))
		}
	}
	return fields
}
