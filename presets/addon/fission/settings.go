// Package fission installs Fission, and the CRDs that its chart leaves out.
package fission

import (
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key         = "addons.fission"
	name        = "fission"
	crdsName    = "fission-crds"
	title       = "Fission"
	certManager = "cert-manager"
)

// Definition registers Fission.
var Definition = spec.Definition{
	Key: key, Title: title, Summary: "Functions from source code, with warm pools.", Group: "Serverless",
	About:     "You upload a function, and Fission runs it in a pod that is already waiting.",
	New:       func() spec.Preset { return &Settings{} },
	Questions: questions, Guard: guard, Findings: findings, Import: importRelease,
}

// Settings is the `addons.fission` block.
type Settings struct {
	spec.Chart           `yaml:",inline"`
	DefaultNamespace     string   `yaml:"defaultNamespace,omitempty" doc:"The first namespace for functions, created if missing; default when left out."`
	AdditionalNamespaces []string `yaml:"additionalNamespaces,omitempty" doc:"More namespaces for functions, created if missing."`
	RouterServiceType    string   `yaml:"routerServiceType,omitempty" enum:"ClusterIP,NodePort,LoadBalancer" doc:"The type of the router's Service; ClusterIP when left out. The router asks for no login."`
	Storage              Storage  `yaml:"storage,omitempty" doc:"The volume that holds functions' packages."`
	Images               Images   `yaml:"images,omitempty" doc:"Images in place of the chart's own. One without a tag keeps the chart's."`
	PullPolicy           string   `yaml:"pullPolicy,omitempty" enum:"Always,IfNotPresent,Never" doc:"The pull policy of Fission's pods and of functions' pods."`
	WebhookCertificate   string   `yaml:"webhookCertificate,omitempty" enum:"meshup,cert-manager" doc:"Who issues the webhook's certificate. When left out: as installed, else cert-manager if there is one."`
}

// Storage is the package volume.
type Storage struct {
	Size         string `yaml:"size,omitempty" doc:"The volume's size; 8Gi when left out."`
	AccessMode   string `yaml:"accessMode,omitempty" enum:"ReadWriteOnce,ReadWriteMany,ReadWriteOncePod" doc:"The volume's access mode; ReadWriteOnce when left out."`
	StorageClass string `yaml:"storageClass,omitempty" doc:"The volume's StorageClass; the cluster's default when left out."`
}

// Images names Fission's images.
type Images struct {
	Bundle     string            `yaml:"bundle,omitempty" doc:"The image of Fission's own pods."`
	Fetcher    string            `yaml:"fetcher,omitempty" doc:"The sidecar that loads a function's package."`
	Connectors map[string]string `yaml:"connectors,omitempty" doc:"KEDA connectors by queue: kafka, rabbitmq, awsKinesis, awsSQS, natsStreaming, natsJetStream, gcpPubSub, redis."`
}

func lacksStorage(s *spec.Survey) bool { return s.Facts.NoDefaultStorage }

var questions = []spec.Question{
	{
		Key: key + ".additionalNamespaces", Step: spec.StepAddons, Kind: spec.List, Title: "Namespaces for functions",
		Help: "Besides default. Created if missing.", Validate: spec.Requires(valid.Names),
	},
	{
		Key: key + ".storage.storageClass", Step: spec.StepAddons, Kind: spec.Text, Title: "StorageClass for Fission's packages",
		Help: "This cluster has no default one.", Validate: spec.Requires(valid.Domain), When: lacksStorage,
	},
	kit.VersionQuestion(key, title, name),
	kit.NamespaceQuestion(key, title, name),
	{
		Key: key + ".routerServiceType", Step: spec.StepSettings, Kind: spec.Select, Advanced: true, Default: "ClusterIP", Title: "Fission's router",
		Help: "Whoever reaches it can call any function that has a route.", Options: kit.ServiceTypes,
	},
	{
		Key: key + ".storage.size", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Default: "8Gi", Title: "Fission's package volume",
		Help: "Its size.", Validate: spec.Requires(valid.Size),
	},
	{
		Key:      key + ".storage.accessMode",
		Step:     spec.StepSettings,
		Kind:     spec.Select,
		Advanced: true,
		Default:  "ReadWriteOnce",
		Title:    "Package volume's access mode",
		Help:     "It cannot be changed later.",
		Options:  spec.Choices(spec.Option{Value: "ReadWriteOnce"}, spec.Option{Value: "ReadWriteMany"}, spec.Option{Value: "ReadWriteOncePod"}),
	},
}
