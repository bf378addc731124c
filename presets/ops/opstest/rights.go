package opstest

import (
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitRight waits until a new binding lets someone use a core resource. The authorizer works from caches too.
func (u *User) AwaitRight(who, verb, resource, namespace string) {
	u.t.Helper()
	asked := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: who, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Namespace: namespace},
	}}
	Eventually(u.t, who+"'s right to "+verb+" "+resource, func() bool {
		review, err := u.Cluster.Typed.AuthorizationV1().SubjectAccessReviews().Create(u.t.Context(), asked, metav1.CreateOptions{})
		require.NoError(u.t, err)
		return review.Status.Allowed
	})
}
