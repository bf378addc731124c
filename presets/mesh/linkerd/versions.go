package linkerd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

// milestones are the edge releases that upstream names 2.15 to 2.20. A control
// plane may lead its proxies, and the control plane that it replaces, by one of them.
var milestones = []string{"2024.2.4", "2024.8.2", "2024.11.8", "2025.4.4", "2025.10.7", "2026.6.3"}

const (
	firstBuiltInTracing = "2025.10.1"
	// firstWithoutInitImage is the first tested version whose init container runs from the proxy's image.
	firstWithoutInitImage = "2026.6.3"
	// firstWithoutGatewayAPI is the first tested version whose CRD chart leaves the Gateway API out unless asked.
	firstWithoutGatewayAPI = "2025.9.4"
	// firstOnNewGatewayAPI is the first version that supports a Gateway API after 1.2.
	firstOnNewGatewayAPI = "2026.6.3"
)

// milestonesReached counts the milestones that a version has reached.
func milestonesReached(version string) int {
	if i := slices.IndexFunc(milestones, func(m string) bool { return !versions.AtLeast(version, m) }); i >= 0 {
		return i
	}
	return len(milestones)
}

// chartVersion turns an image's tag, edge-26.6.3, into its chart's version, 2026.6.3. Other tags stay as they are.
func chartVersion(tag string) string {
	if date, isEdge := strings.CutPrefix(tag, "edge-"); isEdge {
		return "20" + date
	}
	return tag
}

func validVersion(answer string) error {
	if _, err := semver.StrictNewVersion(answer); answer != "" && (err != nil || strings.HasPrefix(answer, "2.")) {
		return errors.New(strconv.Quote(answer) + " is not a chart's version: edge-26.6.3, which upstream also calls 2.20, is 2026.6.3")
	}
	return nil
}

// checkSkew refuses an upgrade that would leave the control plane too far ahead.
func (s *Settings) checkSkew(ctx context.Context, env *spec.Env) {
	installed, to := env.Installed(ctx, s.plane.Namespace, s.plane.ReleaseName), s.plane.Version
	if installed == nil || versions.AtLeast(installed.Version(), to) {
		return
	}
	if from := installed.Version(); milestonesReached(to)-milestonesReached(from) > 1 {
		way := append([]string{from}, hops(from, to, nil)...)
		env.Refuse("version", fmt.Sprintf("Linkerd does not support going from %s to %s in one upgrade", from, to),
			"go "+strings.Join(way, " → ")+", with `meshup restart` after each")
		return
	}

	behind, err := env.Reader().Sift(ctx, "v1", "Pod", meshedLabel, func(pod object.Object) bool {
		return object.Runs(pod) && milestonesReached(to)-milestonesReached(chartVersion(object.Annotation(pod, versionAnnotation))) > 1
	})
	env.Fail(err)
	for _, p := range kit.InUse("linkerd.version", behind, "pod", "run `meshup restart` first, and remove any "+pinAnnotation) {
		p.At = env.Doc.At(env.Path("version"))
		p.Cause = to + " is too far ahead of the proxies in these pods"
		env.Fail(p)
	}
}

// gatewayAPI picks the bundle to install, and warns of one that this version does not support.
// An installed one is not raised: the control plane that is about to be replaced may not know the next.
func (s *Settings) gatewayAPI(ctx context.Context, env *spec.Env) string {
	oldest, newest := "v1.1.1", "v1.2.1"
	if versions.AtLeast(s.plane.Version, firstOnNewGatewayAPI) {
		oldest, newest = "v1.2.1", "v1.5.1"
	}
	installed := gatewayapi.Installed(ctx, env)
	if installed == "" {
		return newest
	}
	if !versions.AtLeast(installed, oldest) || !versions.AtLeast(newest, versions.Minor(installed)) {
		env.Warn("version",
			fmt.Sprintf("upstream supports Linkerd %s with Gateway API %s to %s, and the cluster has %s", s.plane.Version, oldest, newest, installed),
			"it may well work; for support, change one of the two")
	}
	return "v1.2.1"
}
