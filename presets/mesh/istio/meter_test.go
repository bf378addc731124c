package istio

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/traffic"
)

func TestEveryKindOfFailureIsCountedOnItsOwnSide(t *testing.T) {
	reading, err := counters.Read(strings.NewReader(`
# TYPE istio_requests_total counter
istio_requests_total{reporter="destination",response_code="200",grpc_response_status=""} 80
istio_requests_total{reporter="destination",response_code="404",grpc_response_status=""} 10
istio_requests_total{reporter="destination",response_code="200",grpc_response_status="14"} 6
istio_requests_total{reporter="waypoint",response_code="503",grpc_response_status=""} 4
istio_requests_total{reporter="source",response_code="200",grpc_response_status="5"} 7
istio_requests_total{reporter="source",response_code="0",grpc_response_status=""} 3
# TYPE istio_request_duration_milliseconds histogram
istio_request_duration_milliseconds_bucket{reporter="source",le="25"} 9
istio_request_duration_milliseconds_bucket{reporter="source",le="+Inf"} 10
istio_request_duration_milliseconds_sum{reporter="source"} 130
istio_tcp_connections_opened_total{reporter="source",response_flags="-"} 5
istio_tcp_connections_closed_total{reporter="source",response_flags="-"} 3
istio_tcp_connections_closed_total{reporter="source",response_flags="UF,URX"} 1
`))
	require.NoError(t, err)
	assert.Equal(t, traffic.Reading{
		traffic.Received: {Total: 100, Failed: 10},
		traffic.Sent:     {Total: 10, Failed: 3, Within: map[float64]float64{25: 9, math.Inf(1): 10}},
		traffic.Opened:   {Total: 5, Failed: 1},
	}, reading)
}
