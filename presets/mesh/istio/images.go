package istio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/component"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// proxyImage is the image that the injector gives sidecars and gateways.
func (s *Settings) proxyImage(chosen spec.Chosen, version string) string {
	name := cmp.Or(chosen.Text("global.proxy.image"), "proxyv2")
	if strings.Contains(name, "/") {
		return name
	}
	variant := chosen.Text("global.variant")
	if variant == "" && s.Mode == ambient {
		variant = "distroless"
	}
	return cmp.Or(chosen.Text("global.hub"), s.Hub) + "/" + name + ":" + strings.TrimSuffix(cmp.Or(chosen.Text("global.tag"), version)+"-"+variant, "-")
}

// The values that set an image's tag: alone, and as part of a whole image.
var (
	tagKeys   = []string{"global.tag", "tag", "pilot.tag", "cni.tag"}
	imageKeys = []string{"image", "pilot.image", "cni.image", "global.proxy.image"}
)

// refuseOldImages keeps an upgrade from running a new chart on the images of the version that it is to replace.
func (s *Settings) refuseOldImages(env *spec.Env, c component.Component) {
	installed, _ := env.Inventory.Entry(c.Name)
	serving, _ := env.Inventory.Entry(tagName(s.Tags.Stable))
	old := cmp.Or(installed.Version, serving.Version)
	if old == "" || old == c.Version {
		return
	}

	for _, key := range slices.Concat(tagKeys, imageKeys) {
		value, at, set := kit.UserValue(c, key)
		image := fmt.Sprint(value)
		if slices.Contains(tagKeys, key) {
			image = "image:" + image
		}
		if version, err := semver.NewVersion(imageVersion(image)); set && err == nil && versions.Compare(version.String(), old) == 0 {
			env.Fail(problem.Problem{
				At: at, Object: "value " + key, Cause: fmt.Sprintf("would keep %s %s on the images of %s", c.Name, c.Version, old),
				Next: "remove it, so that the images follow the chart",
			})
		}
	}
}
