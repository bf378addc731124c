package istio

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/yamldoc"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const rootQuestion = "istio.ca.rootFile"

var productionQuestions = []spec.Question{
	{
		Key: "istio.extraGateways", Advanced: true, Kind: spec.List, Title: "Further gateways",
		Help: "Any of internal and egress, or NAME=KIND, such as partners=ingress.",
		Get:  extraGatewaysAnswer, Set: setExtraGateways,
	},
	{
		Key: "istio.mtls", Step: spec.StepApps, Kind: spec.Select, Title: "Mutual TLS",
		Help: "Pods in the mesh always encrypt what they send to each other. This says whether they also accept plain text from other pods.",
		Options: spec.Choices(
			spec.Option{Label: "not set", Note: "Plain text too, unless your policy forbids it"},
			spec.Option{Value: strict, Note: "Only encrypted traffic", About: "Pods outside the mesh can no longer call those inside it."},
			spec.Option{Value: "permissive", Note: "Plain text too"},
		),
	},
	{
		Key: "istio.accessLogs", Advanced: true, Kind: spec.Select, Default: noLogs, Title: "Access logs", Help: "A line in the proxy's log for each request.",
		Options: spec.Choices(
			spec.Option{Value: noLogs},
			spec.Option{Value: "json", Note: "For a log collector"},
			spec.Option{Value: "text", Note: "For people"},
		),
	},
	{
		Key: "istio.tracing.sampling", Advanced: true, Title: "Trace sampling", Empty: "1%", Help: "The per cent of requests that are traced. Empty means 1.",
		Set: setSampling,
	},
	{
		Key: rootQuestion, Advanced: true, Title: "Your own root CA", Empty: "Istio makes one",
		Help: "Its PEM file. Empty means that istiod makes a root, which cannot be changed later.",
		Set: func(s *spec.Survey, file string) (*yamldoc.Doc, error) {
			if file == "" {
				return s.Doc.Delete(yamldoc.P("istio.ca"))
			}
			return s.Doc.Set(yamldoc.P(rootQuestion), file)
		},
	},
	kit.FileQuestion("istio.ca.certFile", rootQuestion, "Your intermediate CA", "The PEM file of the CA that istiod signs with."),
	kit.FileQuestion("istio.ca.keyFile", rootQuestion, "Your intermediate CA's key", "Its PEM file. The key goes only into the Secret cacerts."),
	{
		Key: "istio.ca.chainFile", Advanced: true, Title: "Chain from it to the root", Help: "A PEM file. Empty if the root signed the intermediate.",
		When: func(s *spec.Survey) bool { return s.Text(rootQuestion) != "" },
	},
}

func setSampling(s *spec.Survey, answer string) (*yamldoc.Doc, error) {
	if answer == "" {
		return s.Doc.Delete(yamldoc.P("istio.tracing"))
	}
	sampling, err := strconv.ParseFloat(answer, 64)
	if err != nil || !isPerCent(sampling) {
		return nil, errors.New(samplingAdvice)
	}
	return s.Doc.Set(yamldoc.P("istio.tracing.sampling"), sampling)
}

func extraGatewaysAnswer(s *spec.Survey) string {
	var items []string
	for _, extra := range Read(s.Doc).ExtraGateways {
		switch {
		case !extra.On():
		case extra.Name == extra.Kind:
			items = append(items, extra.Name)
		default:
			items = append(items, extra.Name+"="+extra.Kind)
		}
	}
	return strings.Join(items, ",")
}

func parseExtraGateways(answer string, hasMain bool) (wanted []ExtraGateway, err error) {
	for _, item := range valid.Items(answer) {
		name, kind, hasKind := strings.Cut(item, "=")
		if !hasKind {
			kind = name
		}
		switch {
		case !slices.Contains(gatewayKinds, kind):
			return nil, fmt.Errorf("say what kind %[1]s is: %[1]s=ingress, %[1]s=internal or %[1]s=egress", name)
		case name == "" || len(name) > longestGatewayName || valid.Labels(name) != nil:
			return nil, fmt.Errorf("%q is not a name of at most %d lower-case letters, digits and dashes", name, longestGatewayName)
		case indexOfGateway(wanted, name) >= 0, hasMain && name == ingress:
			return nil, errors.New("two gateways are named " + name)
		}
		wanted = append(wanted, ExtraGateway{Name: name, Kind: kind})
	}
	return wanted, nil
}

func indexOfGateway(gateways []ExtraGateway, name string) int {
	return slices.IndexFunc(gateways, func(g ExtraGateway) bool { return g.Name == name })
}

// setExtraGateways keeps the settings of each gateway: one that has some is turned off, not deleted.
func setExtraGateways(s *spec.Survey, answer string) (*yamldoc.Doc, error) {
	wanted, err := parseExtraGateways(answer, hasGateway(s))
	if err != nil {
		return nil, err
	}

	e := &editor{doc: s.Doc}
	for i, present := range slices.Backward(Read(s.Doc).ExtraGateways) {
		at, path := indexOfGateway(wanted, present.Name), extraPath(i)
		hasSettings := len(s.Doc.Keys(yamldoc.P(spec.Istio+"."+path))) > len([]string{"name", "kind"})
		switch {
		case at >= 0:
			e.set(path+".kind", wanted[at].Kind)
			e.remove(path + ".enabled")
			wanted = slices.Delete(wanted, at, at+1)
		case hasSettings:
			e.set(path+".enabled", false)
		default:
			e.remove(path)
		}
	}

	kept := len(Read(e.doc).ExtraGateways)
	switch {
	case kept+len(wanted) == 0:
		e.remove("extraGateways")
	case kept == 0:
		e.set("extraGateways", wanted)
	default:
		for i, added := range wanted {
			e.set(extraPath(kept+i), added)
		}
	}
	return e.doc, e.err
}

func (s *Settings) describeProduction() (lines []string) {
	for _, extra := range s.ExtraGateways {
		if extra.On() {
			lines = append(lines, "  "+extra.Name+" gateway")
		}
	}
	if s.MTLS != "" {
		lines = append(lines, "  "+s.MTLS+" mTLS")
	}
	if s.CA != nil {
		lines = append(lines, "  your own CA")
	}
	return lines
}
