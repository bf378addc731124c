package fission_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/addontest"
)

const webhook = "ValidatingWebhookConfiguration/fission-validating-webhooks "

func TestSettings(t *testing.T) {
	addontest.EachVersion(t, "fission", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
addons:
  fission:
    version: VERSION
    namespace: faas
    defaultNamespace: main
    additionalNamespaces: [a, main, b, a]
    routerServiceType: NodePort
    pullPolicy: Always
    values: {authentication: {enabled: true, authUsername: me}, influxdb: {enabled: true}}
    storage: {size: 20Gi, accessMode: ReadWriteMany, storageClass: nfs}
    images:
      bundle: example.com/bundle:b
      fetcher: example.com:5000/fetcher:f
      connectors: {kafka: a.io/1:t, rabbitmq: a.io/2:t, awsKinesis: a.io/3:t, awsSQS: a.io/4:t,
        natsStreaming: a.io/5:t, natsJetStream: a.io/6:t, gcpPubSub: a.io/7:t, redis: a.io/8:t}`)
		want := map[string]string{
			addontest.Env("router", "FISSION_DEFAULT_NAMESPACE"): "main", addontest.Env("router", "FISSION_RESOURCE_NAMESPACES"): "main,a,b",
			addontest.Env("executor", "FETCHER_IMAGE"): "example.com:5000/fetcher:f", addontest.Env("executor", "RUNTIME_IMAGE_PULL_POLICY"): "Always",
			"Deployment/router .spec.template.spec.containers[0].image": "example.com/bundle:b", "Service/router .spec.type": "NodePort",

			"PersistentVolumeClaim/fission-storage-pvc .spec": `{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"20Gi"}},` +
				`"storageClassName":"nfs"}`,

			webhook + ".webhooks[0].clientConfig.service.namespace": "faas",
		}
		for i, queue := range []string{"KAFKA", "RABBITMQ", "AWS-KINESIS-STREAM", "AWS-SQS-QUEUE", "STAN", "NATS-JETSTREAM", "GCP-PUBSUB", "REDIS"} {
			want[addontest.Env("mqtrigger-keda", queue+"_IMAGE")] = "a.io/" + string(rune('1'+i)) + ":t"
		}
		addontest.Expect(t, p, want)
		assert.Contains(t, addontest.Names(p, object.KindCRD), "functions.fission.io")
		assert.NotEmpty(t, addontest.Field(t, p, `Secret/fission-webhook-certs .data.tls\.key`))
		step := addontest.Step(t, p, "fission")
		assert.NotContains(t, object.Manifest(step.Content.Objects), "tls.key", "the key stays out of Helm")
		assert.NotContains(t, object.YAML(step.Content.Values), "PRIVATE KEY")
		assert.NotContains(t, object.Manifest(slices.Concat(step.Content.Objects, step.Content.Hooks)), " password: ", "so do the passwords")
		assert.Equal(t, "bWU=", addontest.Field(t, p, "Secret/router .data.username"))
		assert.NotEmpty(t, addontest.Field(t, p, "Secret/influxdb .data.password"))
	})
}

func TestDefaultsAndStack(t *testing.T) {
	addontest.EachVersion(t, "fission", func(t *testing.T, version string) {
		p := addontest.Render(t, version, "addons: {certManager: {}, fission: {version: VERSION}}"+addontest.Stack)
		step := addontest.Step(t, p, "fission")
		addontest.Expect(t, p, map[string]string{
			"Service/router .spec.type": "ClusterIP", "Certificate/fission-webhook-cert .spec.secretName": "fission-webhook-certs",
			addontest.Env("executor", "FETCHER_IMAGE"): "mirror.example.com/all/fission/fetcher:v" + versions.Minor(version) + version[len(version)-2:],
		})
		assert.Equal(t, []string{"cert-manager", "fission-crds"}, step.Needs)
		assert.NotContains(t, object.Manifest(step.Content.Hooks), "GA_TRACKING_ID")
		assert.NotContains(t, object.Manifest(step.Content.Objects), "ghcr.io")
		connector := addontest.Field(t, p, addontest.Env("mqtrigger-keda", "STAN_IMAGE"))
		assert.Contains(t, connector, "mirror.example.com/all/fission/keda-nats-streaming-http-connector:v")
		for _, pods := range []string{"runtime", "builder"} {
			assert.YAMLEq(t, "{nodeSelector: {pool: system}, tolerations: [{key: dedicated, operator: Exists}], imagePullSecrets: [{name: pull}]}",
				addontest.Field(t, p, "ConfigMap/"+pods+"-podspec-patch .data.*"))
		}
	})
}

func TestAChangeOfPlacementRestartsThoseThatReadIt(t *testing.T) {
	marks := func(pool string) (marks []string) {
		p := addontest.Render(t, "", "nodeSelector: {pool: "+pool+"}\naddons: {fission: {values: {runtimePodSpec: {enabled: true}}}}")
		assert.Contains(t, addontest.Field(t, p, "ConfigMap/runtime-podspec-patch .data.*"), "runAsNonRoot: true", "the user asked for the chart's")
		for _, maker := range []string{"executor", "buildermgr"} {
			marks = append(marks, addontest.Field(t, p, "Deployment/"+maker+" .spec.template.metadata.annotations"))
		}
		return marks
	}
	before, after := marks("a"), marks("b")
	assert.NotEqual(t, before[0], after[0])
	assert.NotEqual(t, before[1], after[1])
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "fission", "", map[string]string{
		"additionalNamespaces: [Team]":           "not a valid name",
		"storage: {size: lots}":                  "not a volume's size",
		"images: {bundle: 'a b'}":                "not an image",
		"images: {connectors: {pulsar: a.io/b}}": "not a connector",
		"webhookCertificate: cert-manager":       "does not have",
	})
}
