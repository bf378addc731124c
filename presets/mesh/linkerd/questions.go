package linkerd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// read decodes the block of a document. Faults of form are reported when the whole config is decoded.
func read(doc *yamldoc.Doc) *Settings {
	s := &Settings{}
	_ = doc.Decode(yamldoc.P(spec.Linkerd), s)
	return s
}

func versionOf(s *spec.Survey) string {
	return cmp.Or(s.Text("linkerd.version"), catalogue.All()[controlPlaneName].DefaultVersion())
}

func makesAnchor(s *spec.Survey) bool {
	identity := read(s.Doc).Identity
	return !identity.hasFiles() && identity.ManagedBy != byOthers
}

func isOn(path string) func(*spec.Survey) bool {
	return func(s *spec.Survey) bool { return s.On(path) }
}

var questions = []spec.Question{
	{
		Key: "linkerd.version", Step: spec.StepVersion, Kind: spec.Select, Title: "Linkerd version",
		Help:    "An edge release, named for its date. 2026.6.3 is also called 2.20.",
		Suggest: func(s *spec.Survey) string { return s.SuggestVersion(controlPlaneName) },
		Options: func(s *spec.Survey) []spec.Option {
			return s.VersionOptions(controlPlaneName, s.Text("linkerd.version"))
		},
		Set: func(s *spec.Survey, version string) (*yamldoc.Doc, error) {
			doc, err := s.Doc.Set(yamldoc.P("linkerd.version"), version)
			if err != nil || !versions.AtLeast(version, firstBuiltInTracing) {
				return doc, err
			}
			return (&spec.Survey{Doc: doc}).Turn("linkerd.extensions.jaeger", false) // its question is no longer asked
		},
	},
	{
		Key: "linkerd.ha", Step: spec.StepFeatures, Kind: spec.Bool, Default: spec.No, Title: "High availability?",
		Help:    "Three replicas on three nodes, and no pod starts without its proxy.",
		Suggest: func(s *spec.Survey) string { return spec.Answer(len(s.Facts.Nodes) >= haNodes) },
		Validate: func(s *spec.Survey, answer string) error {
			if answer == spec.Yes && tooFewNodes(len(s.Facts.Nodes), s.Facts.Autoscaled) {
				return fmt.Errorf("it needs %d nodes, and this cluster has %d", haNodes, len(s.Facts.Nodes))
			}
			return nil
		},
	},
	{
		Key: "linkerd.cni", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "CNI plugin?",
		Help:    "Sets up pods' traffic from the node, so they need no privileged init container.",
		Suggest: func(s *spec.Survey) string { return spec.Answer(!s.Facts.Autopilot) },
		Validate: func(s *spec.Survey, answer string) error {
			if answer == spec.Yes && s.Facts.Autopilot {
				return errors.New(notOnAutopilot)
			}
			return nil
		},
	},
	{
		Key: "linkerd.extensions.viz", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "Viz dashboard?",
		Help: "The dashboard, live metrics and tap.", Suggest: spec.Always(spec.Yes),
	},
	{
		Key: "linkerd.extensions.multicluster", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "Multicluster?",
		Help: "A gateway, on a LoadBalancer, for clusters that share this one's trust anchor.",
	},
	{
		Key: "linkerd.extensions.jaeger", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "Jaeger extension?",
		Help: "This version needs it to send traces.",
		When: func(s *spec.Survey) bool { return !versions.AtLeast(versionOf(s), firstBuiltInTracing) },
	},
	{
		Key: "linkerd.inject", Step: spec.StepApps, Kind: spec.List, Title: "Namespaces to put in the mesh",
		Help:  "Type their names, with commas between them. meshup creates those that are missing.",
		About: "You can leave this empty and add namespaces later. Pods that are already running get a proxy when they restart.",
		Validate: func(s *spec.Survey, answer string) error {
			for _, name := range valid.Items(answer) {
				if read(s.Doc).staysOut(name) {
					return errors.New(name + " must stay out of the mesh")
				}
			}
			return valid.Labels(answer)
		},
	},
	{
		Key: anchorQuestion, Advanced: true, Title: "Your own trust anchor", Empty: "meshup makes one",
		Help: "Its PEM file. Empty means that one is made for you.",
		When: func(s *spec.Survey) bool { return read(s.Doc).Identity.ManagedBy != byOthers },
		Set:  setAnchorFile,
	},
	kit.FileQuestion("linkerd."+issuerCertPath, anchorQuestion, "Its issuer", "The PEM file of an intermediate CA with an ECDSA P-256 key."),
	kit.FileQuestion("linkerd."+issuerKeyPath, anchorQuestion, "The issuer's key", "Its PEM file. The key goes only into its Secret."),
	{
		Key: "linkerd.identity.managedBy", Advanced: true, Kind: spec.Select, When: makesAnchor, Title: "Certificates", Help: "Who issues and renews them.",
		Options: func(s *spec.Survey) []spec.Option {
			unaided := spec.Option{Value: byCertManager, Note: "Renewed unaided"}
			if !s.On("addons.certManager") && !s.Serves("cert-manager.io", "Certificate") {
				unaided.Unavailable = "needs the cert-manager add-on"
			}
			return []spec.Option{
				{Label: "Automatic", Note: "As installed, else cert-manager if that add-on is on, else meshup"},
				{Value: byMeshup, Note: "Renewed when you apply or rotate"},
				unaided,
			}
		},
	},
	{
		Key: "linkerd.identity.anchorValidity", Advanced: true, Default: "87600h", When: makesAnchor, Title: "Trust anchor's lifetime",
		Help: "Replacing it restarts every meshed pod.", Validate: validLifetime(func(i *Identity, d time.Duration) { i.AnchorValidity = d }),
	},
	{
		Key: "linkerd.identity.issuerValidity", Advanced: true, When: makesAnchor, Title: "Issuer's lifetime",
		Help:     "Renewing it restarts nothing. Empty means 8760h, or 2160h from cert-manager.",
		Validate: validLifetime(func(i *Identity, d time.Duration) { i.IssuerValidity = d }),
	},
	{
		Key: "linkerd.extensions.viz.prometheusUrl", Advanced: true, When: isOn("linkerd.extensions.viz"), Title: "Viz's Prometheus",
		Help: "One that scrapes Linkerd. Empty means the add-on if it is on, else viz's own.", Validate: spec.Requires(valid.URL),
	},
	{
		Key:      "linkerd.extensions.multicluster.serviceType",
		Advanced: true,
		Kind:     spec.Select,
		Default:  "LoadBalancer",
		When:     isOn("linkerd.extensions.multicluster"),
		Title:    "Multicluster gateway Service", Help: "How other clusters reach this one.", Options: kit.ServiceTypes,
	},
	{
		Key: "linkerd.priorityClassName", Advanced: true, Title: "Priority class",
		Help: "For the control plane and CNI, such as system-cluster-critical.", Validate: spec.Requires(valid.Domain),
	},
}

const anchorQuestion = "linkerd." + anchorPath

// setAnchorFile also takes out the keys that cannot stand beside the answer.
func setAnchorFile(s *spec.Survey, file string) (doc *yamldoc.Doc, err error) {
	doc, dropped := s.Doc, []string{"anchorFile", "issuerCertFile", "issuerKeyFile", "managedBy"}
	if file != "" {
		dropped = []string{"managedBy", "anchorValidity", "issuerValidity"}
		if doc, err = doc.Set(yamldoc.P(anchorQuestion), file); err != nil {
			return nil, err
		}
	}
	for _, key := range dropped {
		if doc, err = doc.Delete(yamldoc.P("linkerd.identity." + key)); err != nil {
			return nil, err
		}
	}
	return doc, nil
}

func validLifetime(set func(*Identity, time.Duration)) func(*spec.Survey, string) error {
	return func(s *spec.Survey, answer string) error {
		lifetime, err := time.ParseDuration(answer)
		if answer != "" && (err != nil || lifetime < minLifetime) {
			return errors.New("write an hour or more, such as 8760h")
		}
		identity := read(s.Doc).Identity
		set(&identity, lifetime)
		if identity.IssuerValidity > identity.anchorLifetime() {
			return fmt.Errorf("the issuer (%s) would outlive its trust anchor (%s)", hours(identity.IssuerValidity), hours(identity.anchorLifetime()))
		}
		return nil
	}
}

func describe(s *spec.Survey) []string {
	lines := []string{strings.TrimSpace("Linkerd " + s.Text("linkerd.version"))}
	var parts []string
	if read(s.Doc).HA {
		parts = append(parts, "HA")
	}
	if s.On("linkerd.cni") {
		parts = append(parts, "CNI")
	}
	for _, extension := range []string{"viz", "multicluster", "jaeger"} {
		if s.On("linkerd.extensions." + extension) {
			parts = append(parts, extension)
		}
	}
	if len(parts) > 0 {
		lines = append(lines, "  "+strings.Join(parts, ", "))
	}
	return lines
}
