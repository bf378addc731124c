package fission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshup/engine/image"
	"meshup/engine/versions"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// connectors maps the config's names to the chart's keys, one of them misspelt, and to the images' names.
var connectors = map[string]struct{ key, image string }{
	"kafka": {"kafka", "kafka"}, "rabbitmq": {"rabbitmq", "rabbitmq"}, "redis": {"redis", "redis"},
	"awsKinesis": {"awskinesis", "aws-kinesis"}, "awsSQS": {"aws_sqs", "aws-sqs"}, "gcpPubSub": {"gcp_pubsub", "gcp-pubsub"},
	"natsStreaming": {"nats_steaming", "nats-streaming"}, "natsJetStream": {"nats_jetstream", "nats-jetstream"},
}

const upstream = "ghcr.io"

func (i Images) check(env *spec.Env) {
	check := func(path, name string) {
		env.Check(path, name, valid.Image, "correct it")
		if parts, _ := image.Parse(name); parts.Digest != "" && parts.Tag == "" {
			env.Refuse(path, "has a digest but no tag, and the chart always adds a tag", "write NAME:TAG@DIGEST")
		}
	}
	check("images.bundle", i.Bundle)
	check("images.fetcher", i.Fetcher)
	for _, queue := range slices.Sorted(maps.Keys(i.Connectors)) {
		if _, known := connectors[queue]; !known {
			env.Refuse("images.connectors."+queue, "is not a connector", "use one of: "+strings.Join(slices.Sorted(maps.Keys(connectors)), ", "))
		}
		check("images.connectors."+queue, i.Connectors[queue])
	}
}

// set fills in the images. All but the bundle reach their pods through the environment, which the stack's registry would miss.
func (i Images) set(own spec.Values, stack spec.Stack, version string) {
	// Until 1.21 the fetcher and the upgrade check were on Docker Hub, and had no key for a registry.
	hasRepository, home := versions.AtLeast(version, "1.21"), upstream
	if !hasRepository {
		home = "docker.io"
	}
	if i.Bundle != "" {
		registry, path, tag := split(i.Bundle)
		own.Set("repository", registry).Set("image", path).Set("imageTag", tag)
		if hasRepository {
			own.Set("preUpgradeChecks.repository", upstream) // or it would follow the bundle
		}
	}

	if i.Bundle+i.Fetcher+stack.ImageRegistry != "" {
		registry, path, tag := split(stack.Image(cmp.Or(i.Fetcher, home+"/fission/fetcher")))
		own.Set("fetcher.imageTag", tag)
		if hasRepository {
			own.Set("fetcher.repository", registry).Set("fetcher.image", path)
		} else {
			own.Set("fetcher.image", registry+"/"+path)
		}
	}

	for queue, connector := range connectors {
		if image := i.Connectors[queue]; image+stack.ImageRegistry != "" {
			registry, path, tag := split(stack.Image(cmp.Or(image, upstream+"/fission/keda-"+connector.image+"-http-connector")))
			own.Set("mqt_keda.connector_images."+connector.key+".image", registry+"/"+path).Set("mqt_keda.connector_images."+connector.key+".tag", tag)
		}
	}
}

func split(name string) (registry, path, tag string) {
	parts, _ := image.Parse(name) // checked in Offer
	return parts.Registry, parts.Path, strings.TrimSuffix(parts.Tag+"@"+parts.Digest, "@")
}
