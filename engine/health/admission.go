package health

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/problem"
)

// refusalGrace lets a quota free up, or a namespace's new label take effect.
const refusalGrace = 10 * time.Second

func (c *checker) failedCreate(owner metav1.Object) *Trouble {
	last := c.lastEvent(owner, "FailedCreate", "SuccessfulCreate")
	if last == nil || last.Reason != "FailedCreate" {
		return nil
	}
	return c.refusedPods(last.Message)
}

// refusedPods explains why the API server will not take a controller's pods.
func (c *checker) refusedPods(message string) *Trouble {
	because := func(hopeless bool, cause, next string) *Trouble {
		return &Trouble{Hopeless: hopeless, Grace: refusalGrace, Problem: problem.Problem{
			Cause: "its pods cannot be created: " + cause, Evidence: []string{message}, Next: next,
		}}
	}

	switch {
	case strings.Contains(message, "quota"):
		return because(true, "a ResourceQuota forbids them", "raise the namespace's quota, or set or lower the pods' requests and limits")
	case strings.Contains(message, "violates PodSecurity"):
		return because(true, "Pod Security forbids them",
			"change the namespace's label pod-security.kubernetes.io/enforce, or the pods' securityContext")
	case strings.Contains(message, "failed calling webhook"):
		unanswered := c.unanswered(message)
		trouble := because(false, unanswered.Object+" "+unanswered.Cause, unanswered.Next)
		trouble.Unserved = unanswered.Unserved
		return trouble
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		return because(true, admitter(message)+" denies them", "meet that policy, or have it exempt this namespace")
	}
	return because(false, "the API server refuses them", "correct what it names")
}

var admitterName = regexp.MustCompile(`(?i)(?:webhook|policy) ["'][^"']+["']`)

// admitter names the webhook or policy that a message of the API server is about.
func admitter(message string) string {
	return cmp.Or(admitterName.FindString(message), "an admission policy")
}
