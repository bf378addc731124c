package istio

import (
	"strconv"
	"strings"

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
