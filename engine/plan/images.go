package plan

import (
	"regexp"
	"slices"

	"meshup/engine/helm"
	"meshup/engine/object"
)

// imageInText is an image with a host and a tag, as an operator is told of one in a flag or a variable.
var imageInText = regexp.MustCompile(`(?:^|=)([a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?/[a-z0-9._/-]+(?::[\w.-]+|@sha256:[0-9a-f]{64})+)$`)

// Images lists, sorted, the container images that the plan's pods run or that its operators are told to run.
func (p *Plan) Images() (images []string) {
	for _, step := range p.Steps {
		images = append(images, step.Images...)
		for _, o := range step.Rendered() {
			if helm.RunsAt(o, "test") {
				continue
			}
			// An operator's resource names its image as a container does.
			for _, container := range append(object.Containers(o), object.Map(o.Object, "spec")) {
				images = append(images, object.Text(container, "image"))
				texts, _ := container["args"].([]any)
				texts = slices.Clone(texts)
				for _, variable := range object.Maps(container, "env") {
					texts = append(texts, variable["value"])
				}
				for _, text := range texts {
					if text, ok := text.(string); ok && imageInText.MatchString(text) {
						images = append(images, imageInText.FindStringSubmatch(text)[1])
					}
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(images))), func(image string) bool { return image == "" || image == "auto" })
}
