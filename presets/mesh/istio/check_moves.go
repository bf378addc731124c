package istio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// checkJumps refuses an apply that would move running proxies with none of a canary's care.
func (s *Settings) checkJumps(ctx context.Context, env *spec.Env) {
	if env.Phase.Command != spec.Apply {
		return
	}
	if !env.Flags.SkipCanary {
		s.refuseStableJump(ctx, env)
	}
	if !env.Flags.AllowDowngrade {
		s.refuseUnshift(ctx, env)
	}
}

// refuseStableJump lets the stable tag move only to a revision that runs already, and only while the old one stays as the way back.
func (s *Settings) refuseStableJump(ctx context.Context, env *spec.Env) {
	stable := s.stable()
	tag, _ := env.Inventory.Entry(tagName(s.Tags.Stable))
	serving := s.servingRevision(ctx, env)
	if serving == "" || serving == stable.Name || versions.Older(stable.Version, tag.Version) {
		return // a move to an older version needs --allow-downgrade
	}
	_, tried := env.Inventory.Entry(istiodName(stable.Name))
	kept := slices.ContainsFunc(s.Active(), func(r Revision) bool { return r.Name == serving })
	if tried && kept || !hasProxies(ctx, env, serving) {
		return
	}

	next := "upgrade by canary, beginning with `meshup canary start " + stable.Version + "`"
	if tried {
		next = "put " + serving + " back in the file, and run `meshup canary promote`"
	}
	env.Fail(problem.Problem{
		At: env.Doc.At(env.Path(stable.path())), Object: "istio.revisions", Flag: problem.SkipCanary,
		Cause: fmt.Sprintf("would move %s from %s straight to %s, under running proxies and with no gated way back", s.Tags.Stable, serving, stable.Name),
		Next:  next + "; or pass --skip-canary",
	})
}

// injectedLabel is on every pod that has a sidecar, and on every gateway's.
const injectedLabel = "service.istio.io/canonical-revision"

func hasProxies(ctx context.Context, env *spec.Env, revision string) bool {
	if runsAmbient(env.Inventory) {
		return true
	}
	found := false
	_, err := env.Reader().Sift(ctx, "v1", "Pod", injectedLabel, func(pod object.Object) bool {
		found = found || object.Runs(pod) && injectedBy(pod.GetAnnotations()) == revision
		return false
	})
	return found || err != nil // what cannot be seen may well be there
}

// refuseUnshift keeps a file from before a shift from undoing it. A file in which the canary has become stable undoes nothing.
func (s *Settings) refuseUnshift(ctx context.Context, env *spec.Env) {
	stable := s.stable()
	canaryTag, started := env.Inventory.Entry(tagName(s.Tags.Canary))
	if !started || canaryTag.Version == stable.Version {
		return
	}
	var undone []string
	originals := recallOriginals(env.Recall())
	for _, key := range slices.Sorted(maps.Keys(originals)) {
		ref := originals[key].Ref
		namespace := cmp.Or(ref.Namespace, ref.Name)
		if slices.Contains(s.Shifted, namespace) || slices.Contains(undone, namespace) {
			continue
		}
		if live := env.Get(ctx, ref); live != nil && object.Label(live, revLabel) == s.Tags.Canary {
			undone = append(undone, namespace)
		}
	}

	if len(undone) > 0 {
		env.Fail(problem.Problem{
			At: env.Doc.At(env.Path("shifted")), Object: "istio.shifted", Flag: problem.AllowDowngrade,
			Cause: fmt.Sprintf("lacks %s, which the cluster has shifted to %s; the file may be stale", strings.Join(undone, ", "), canaryTag.Version),
			Next:  "bring the file up to date (`meshup import` writes the cluster's), run `meshup canary rollback`, or pass --allow-downgrade",
		})
	}
}
