package presets

import (
	"meshup/presets/spec"
)

// Observe finds the mesh that a cluster runs. Its Proxies are nil when there is none.
func Observe(live *spec.Live) (spec.Definition, spec.Proxies) {
	for _, definition := range All {
		if definition.Mesh != nil {
			if proxies := definition.Mesh.Observe(live); proxies != nil {
				return definition, proxies
			}
		}
	}
	return spec.Definition{}, nil
}
