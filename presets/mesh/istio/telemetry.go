package istio

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/values"
	"meshup/presets/spec"
)

const noLogs = "none"

const samplingAdvice = "write the per cent of requests to trace, from 0 to 100"

func isPerCent(number float64) bool { return number >= 0 && number <= 100 }

func (s *Settings) checkTelemetry(env *spec.Env) {
	if sampling := s.Tracing.Sampling; sampling != nil && !isPerCent(*sampling) {
		env.Refuse("tracing.sampling", decimal(*sampling)+" is not between 0 and 100", samplingAdvice)
	}
}

func (s *Settings) setTelemetry(own spec.Values, version string) {
	if s.AccessLogs != "" && s.AccessLogs != noLogs {
		own.Set("meshConfig.accessLogFile", "/dev/stdout").Set("meshConfig.accessLogEncoding", strings.ToUpper(s.AccessLogs))
	}
	// As text, since the chart takes the number 0 for no value, and istiod then traces 1 per cent.
	if s.Tracing.Sampling != nil {
		own.Set(pilotKey("traceSampling", version), decimal(*s.Tracing.Sampling))
	}
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

const (
	providersKey   = "meshConfig.extensionProviders"
	jaegerProvider = "jaeger"
)

// withTracing has the mesh send traces to the add-on. Helm replaces a list whole,
// so where the user has providers of their own, it returns a layer that adds Jaeger's after them.
func withTracing(own spec.Values, chosen spec.Chosen, tracing *spec.TracingOffer) []values.Layer {
	if tracing == nil {
		return nil
	}

	own.Set("meshConfig.defaultProviders.tracing", []string{jaegerProvider})
	providers, usersOwn := chosen.Get(providersKey).([]any)
	if !usersOwn {
		own.Set(providersKey, []any{
			map[string]any{"name": jaegerProvider, "opentelemetry": map[string]any{"service": tracing.Host, "port": tracing.Port}},
		})
		return nil
	}

	isJaeger := func(provider any) bool {
		fields, _ := provider.(map[string]any)
		return fields["name"] == jaegerProvider
	}
	if slices.ContainsFunc(providers, isJaeger) {
		return nil
	}

	item := fmt.Sprintf("%s[%d]", providersKey, len(providers))
	return []values.Layer{{
		Origin: "yours, and Jaeger's from meshup",
		Set: fmt.Sprintf("%[1]s.name=%[2]s,%[1]s.opentelemetry.service=%[3]s,%[1]s.opentelemetry.port=%[4]v",
			item, jaegerProvider, tracing.Host, tracing.Port),
	}}
}
