package linkerd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/traffic"
)

func TestProbesAndScrapesAreNotTraffic(t *testing.T) {
	reading, err := counters("4191").Read(strings.NewReader(`
response_total{direction="inbound",target_port="4191",status_code="200",classification="success"} 900
response_total{direction="inbound",target_port="8080",status_code="200",classification="success"} 70
response_total{direction="inbound",target_port="8080",status_code="200",grpc_status="14",classification="failure"} 30
response_total{direction="outbound",target_port="5432",status_code="404",classification="success"} 5
tcp_open_total{direction="inbound",peer="src",target_port="4191"} 900
tcp_open_total{direction="outbound",peer="src"} 8
tcp_open_total{direction="outbound",peer="dst"} 6
outbound_tcp_errors_total{error="i/o"} 2
`))
	require.NoError(t, err)
	assert.Equal(t, traffic.Reading{traffic.Received: {Total: 100, Failed: 30}, traffic.Sent: {Total: 5}, traffic.Opened: {Total: 8, Failed: 2}}, reading)
}
