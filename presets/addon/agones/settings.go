// Package agones installs Agones, with certificates that stay the same between runs.
package agones

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key          = "addons.agones"
	name         = "agones"
	title        = "Agones"
	clusterIP    = "ClusterIP"
	loadBalancer = "LoadBalancer"

	defaultMinPort, defaultMaxPort = 7000, 8000
)

// Definition registers Agones.
var Definition = spec.Definition{
	Key: key, Title: title, Summary: "Fleets of dedicated game servers.", Group: "Games",
	About: "Players connect straight to a port on a node, so that range of ports must be open in your firewall.",
	New: func() spec.Preset {
		return &Settings{MinPort: defaultMinPort, MaxPort: defaultMaxPort, PingUDP: true}
	},
	Questions: questions, Guard: guard, Findings: findings, Import: importRelease,
}

// Settings is the `addons.agones` block.
type Settings struct {
	spec.Chart           `yaml:",inline"`
	GameServerNamespaces []string        `yaml:"gameServerNamespaces,omitempty" doc:"The namespaces that may hold game servers, created if missing; default when left out."`
	MinPort              int             `yaml:"minPort,omitempty" doc:"The first node port that game servers are given."`
	MaxPort              int             `yaml:"maxPort,omitempty" doc:"The last node port that game servers are given."`
	FeatureGates         map[string]bool `yaml:"featureGates,omitempty" doc:"Agones' feature gates, by name."`
	PingServiceType      string          `yaml:"pingServiceType,omitempty" enum:"ClusterIP,NodePort,LoadBalancer" doc:"The type of the Services that players measure latency against; ClusterIP when left out."`
	PingUDP              bool            `yaml:"pingUDP" doc:"false leaves out the UDP ping Service."`
	AllocatorServiceType string          `yaml:"allocatorServiceType,omitempty" enum:"ClusterIP,NodePort,LoadBalancer" doc:"The type of the allocator's Service. When left out: LoadBalancer if it has an address, else ClusterIP."`
	AllocatorAddress     string          `yaml:"allocatorAddress,omitempty" doc:"The IP address of the allocator's load balancer. It also goes in the allocator's certificate."`
	LogLevel             string          `yaml:"logLevel,omitempty" enum:"trace,debug,info,warning,error" doc:"The log level of the controller, the extensions and the allocator."`
	Registry             string          `yaml:"registry,omitempty" doc:"Where Agones' images are, the sidecar's included."`
	PullPolicy           string          `yaml:"pullPolicy,omitempty" enum:"Always,IfNotPresent,Never" doc:"The pull policy of Agones' own pods."`
	PullSecret           string          `yaml:"pullSecret,omitempty" doc:"A pull Secret for Agones' own pods."`
	AlwaysPullSidecar    bool            `yaml:"alwaysPullSidecar,omitempty" doc:"Pull the sidecar's image for every game server."`
	CleanupOnDelete      bool            `yaml:"cleanupOnDelete,omitempty" doc:"Have an uninstall delete every Fleet and GameServer in those namespaces."`
}

var questions = []spec.Question{
	{
		Key: key + ".gameServerNamespaces", Step: spec.StepAddons, Kind: spec.List, Default: "default", Title: "Namespaces for game servers",
		Help: "Created if missing.", Validate: spec.Requires(valid.Names),
	},
	{
		Key: key + ".pingServiceType", Step: spec.StepAddons, Kind: spec.Select, Default: clusterIP, Title: "Agones' ping Services",
		Help: "Players measure their latency against these, with no login.", Options: kit.ServiceTypes,
	},
	{
		Key: key + ".allocatorServiceType", Step: spec.StepAddons, Kind: spec.Select, Default: clusterIP, Title: "Agones' allocator",
		Help: "Matchmakers ask it for servers, with a client certificate.", Options: kit.ServiceTypes,
		When: func(s *spec.Survey) bool {
			return s.Text(key+".allocatorAddress") == "" || s.Text(key+".allocatorServiceType") != ""
		},
	},
	{
		Key: key + ".allocatorAddress", Step: spec.StepAddons, Kind: spec.Text, Title: "The allocator's address",
		Help: "A reserved IP address. Clients outside can verify the allocator only by it.", Validate: spec.Requires(validAddress),
		When: func(s *spec.Survey) bool { return s.Text(key+".allocatorServiceType") == loadBalancer },
	},
	kit.VersionQuestion(key, title, name),
	kit.NamespaceQuestion(key, title, name),
	{
		Key: key + ".minPort", Step: spec.StepSettings, Kind: spec.Number, Advanced: true, Default: strconv.Itoa(defaultMinPort), Title: "First game port",
		Help: "Open the range in the nodes' firewall.", Validate: spec.Requires(validPort),
	},
	{
		Key: key + ".maxPort", Step: spec.StepSettings, Kind: spec.Number, Advanced: true, Default: strconv.Itoa(defaultMaxPort), Title: "Last game port",
		Help: "A node holds as many game servers as the range has ports.", Validate: validLastPort,
	},
	{
		Key: key + ".pingUDP", Step: spec.StepSettings, Kind: spec.Bool, Advanced: true, Default: spec.Yes, Title: "Ping over UDP too?",
		Help: "Some load balancers cannot carry UDP.",
	},
	{
		Key: key + ".logLevel", Step: spec.StepSettings, Kind: spec.Select, Advanced: true, Default: "info", Title: "Agones' log level",
		Help: "For the controller, the extensions and the allocator.",
		Options: spec.Choices(spec.Option{Value: "trace"}, spec.Option{Value: "debug"}, spec.Option{Value: "info"}, spec.Option{Value: "warning"},
			spec.Option{Value: "error"}),
	},
}

func validAddress(answer string) error {
	if address, err := netip.ParseAddr(answer); answer != "" && (err != nil || address.Zone() != "") {
		return errors.New(strconv.Quote(answer) + " is not an IP address")
	}
	return nil
}

func validPort(answer string) error {
	if port, err := strconv.ParseUint(answer, 10, 16); answer != "" && (err != nil || port == 0) {
		return errors.New(answer + " is not a port from 1 to 65535")
	}
	return nil
}

func validLastPort(s *spec.Survey, answer string) error {
	first, _ := strconv.Atoi(s.Text(key + ".minPort"))
	last, _ := strconv.Atoi(answer)
	if err := validPort(answer); err != nil {
		return err
	}
	first = cmp.Or(first, defaultMinPort)
	if cmp.Or(last, defaultMaxPort) < first {
		return fmt.Errorf("the range starts at %d, so it cannot end before that", first)
	}
	return nil
}
