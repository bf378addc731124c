package linkerd

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// The rotations' commands.
const (
	commandWebhooks = "certs rotate webhooks"
	commandIssuer   = "certs rotate issuer"
	commandAnchor   = "certs rotate anchor"
)

// The phases. The components read them from the step's record, and each can be repeated.
const (
	phaseTrust   = "trust"
	phaseSwitch  = "switch"
	phaseRenew   = "renew"
	phaseDrop    = "drop"
	phaseReplace = "replace"
)

// stage is one phase of a rotation.
type stage struct {
	name, title string
	restarts    bool
}

// rotation is a run of stages. With gated set, each begins only once every proxy has the roots that the last one published.
type rotation struct {
	command, done string
	stages        []stage
	gated         bool
}

var (
	webhookRotation = rotation{command: commandWebhooks, done: "The webhooks have new certificates.", stages: []stage{
		{name: phaseRenew, title: "Renew the webhooks' certificates"},
		{name: phaseDrop, title: "Stop trusting any webhook certificate from before meshup"},
	}}
	issuerRotation = rotation{command: commandIssuer, done: "The issuer is new. Proxies take it up as they renew, within a day, with no restart.", stages: []stage{
		{name: phaseRenew, title: "Renew the issuer under the same trust anchor"},
	}}
	anchorRotation = rotation{command: commandAnchor, done: "Every proxy is on the new trust anchor.", gated: true, stages: []stage{
		{phaseTrust, "Trust the new anchor beside the old, and restart every meshed workload", true},
		{phaseSwitch, "Switch to an issuer under the new anchor", false},
		{phaseRenew, "Restart every meshed workload for a certificate from the new issuer", true},
		{phaseDrop, "Stop trusting the old anchor, and restart every meshed workload", true},
	}}
	// anchorReplacement takes the place of anchorRotation, from any of its phases, once the mesh's identity has lapsed.
	anchorReplacement = rotation{command: commandAnchor, done: anchorRotation.done, stages: []stage{
		{phaseReplace, "The identity has expired: replace the trust anchor and the issuer at once, and restart every meshed workload", true},
	}}
)

// RotateWebhooks renews the certificates that the API server calls Linkerd by.
func RotateWebhooks() spec.Procedure { return webhookRotation.procedure() }

// RotateIssuer renews the issuer under the same trust anchor.
func RotateIssuer() spec.Procedure { return issuerRotation.procedure() }

// RotateAnchor moves the mesh to a new trust anchor, so that no proxy ever distrusts the issuer in use.
func RotateAnchor() spec.Procedure { return anchorRotation.procedure() }

func (r rotation) procedure() spec.Procedure {
	return spec.Procedure{Command: r.command, Owner: spec.Linkerd, Next: func(snapshot spec.Snapshot) (*spec.Phase, error) {
		p, _ := snapshot.Proxies.(*proxies)
		installed, managed := snapshot.Live.Inventory.Entry(controlPlaneName)
		if managed && !(&spec.Survey{Doc: snapshot.Doc}).On(spec.Linkerd) {
			return nil, problem.Problem{Object: r.command, Cause: "the config no longer has Linkerd", Next: "put its block back, or get it from the cluster with `meshup import`; then run `meshup apply`"}
		}
		if p == nil || !managed {
			return nil, problem.Problem{Object: r.command, Cause: "is for Linkerd, which meshup has not installed here", Next: "run `meshup apply` first, after `meshup import` if Helm installed it"}
		}
		path := yamldoc.P("linkerd.version")
		if version, _ := snapshot.Doc.Text(path); version != "" && version != installed.Version {
			return nil, problem.Problem{
				At: snapshot.Doc.At(path), Object: path.String(), Cause: "differs from the installed " + installed.Version + ", and a rotation does not upgrade",
				Next: "run `meshup apply` first, or set it back",
			}
		}
		resumed, chosen := "", r
		if step := snapshot.Live.Inventory.Step; step != nil && step.Command == r.command {
			resumed = step.Phase
		}
		if r.gated && (resumed == phaseReplace || lapsed(p.issuer(), p.roots, time.Now())) {
			chosen = anchorReplacement
		}
		return chosen.phase(max(0, slices.IndexFunc(chosen.stages, func(s stage) bool { return s.name == resumed })), snapshot), nil
	}}
}

// issuer reads the one in use from its Secret, since it may have been renewed after the last run. It may be nil.
func (p *proxies) issuer() *pki.Pair {
	return issuerIn(spec.WatchedOne[*corev1.Secret](p.live, object.Secret(p.namespace, issuerSecret)))
}

func issuerIn(secret *corev1.Secret) *pki.Pair {
	if secret == nil {
		return nil
	}
	cert, key := corev1.TLSCertKey, corev1.TLSPrivateKeyKey
	if secret.Data[cert] == nil {
		cert, key = chartCert, chartKey
	}
	pair, _ := pki.Parse(secret.Data[cert], secret.Data[key]) // one that is broken is no issuer
	return pair
}

func (r rotation) phase(i int, snapshot spec.Snapshot) *spec.Phase {
	phase := &spec.Phase{Title: r.stages[i].title, Doc: snapshot.Doc, Step: record.Step{Phase: r.stages[i].name}, KeepGoing: r.stages[i].name == phaseReplace}
	if r.stages[i].restarts {
		phase.Restart = func(w restart.Workload) bool { return w.From != "" && w.To != "" }
	}
	if i == len(r.stages)-1 {
		phase.Notes = []string{r.done}
		return phase
	}
	for _, later := range r.stages[i+1:] {
		phase.Later = append(phase.Later, later.title)
	}
	phase.Then = func(snapshot spec.Snapshot) (*spec.Phase, error) {
		if r.gated {
			if err := everyProxyIsCurrent(snapshot); err != nil {
				return nil, err
			}
		}
		return r.phase(i+1, snapshot), nil
	}
	return phase
}

const (
	rootsAnnotation = "linkerd.io/trust-root-sha256"
	// afterGrace is how long past its grace period a deleted pod is waited for. One that lingers longer is on a lost node.
	afterGrace = 30 * time.Second
)

// everyProxyIsCurrent looks at the pods themselves, since some cannot be restarted. It waits for those that are on their way out.
func everyProxyIsCurrent(snapshot spec.Snapshot) error {
	p, _ := snapshot.Proxies.(*proxies)
	if p == nil || len(p.roots) == 0 {
		return problem.Problem{Object: commandAnchor, Cause: "Linkerd's control plane or its trust roots are gone", Next: "run the same command again, which restores them"}
	}
	var behind []string
	for _, pod := range watch.ByName(spec.Watched[*corev1.Pod](p.live, watch.Pods, "")) {
		stale := strings.HasSuffix(p.Running(pod), oldRoots)
		if d := p.plane[pod.Labels[componentLabel]]; d != nil && p.isPlane(pod) {
			stale = pod.DeletionTimestamp != nil || pod.Annotations[rootsAnnotation] != d.Spec.Template.Annotations[rootsAnnotation]
		}
		switch {
		case !stale, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		case pod.DeletionTimestamp == nil:
			behind = append(behind, "Pod "+pod.Namespace+"/"+pod.Name)
		case time.Since(pod.DeletionTimestamp.Time) < afterGrace:
			p.live.Behind = true
		}
	}
	if len(behind) == 0 {
		return nil
	}
	return problem.Problem{
		Object: commandAnchor, Cause: "waits for " + text.Count(len(behind), "pod") + " that the next phase would cut off; until then the mesh works as it is",
		Evidence: problem.Some(behind), Next: "delete or replace them, or let them finish, then run the same command again",
	}
}
