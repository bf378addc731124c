package traffic

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFlowScalesItsSampleToAllPods(t *testing.T) {
	counted := func(total, failed float64) Sample {
		return Sample{Reading: Reading{Received: {Total: total, Failed: failed}}}
	}
	var flow Flow
	_, known := flow.Next(time.Unix(0, 0), Poll{"a": counted(1000, 0)}, 10)
	assert.False(t, known, "a first reading is the pod's whole life")

	perSecond, known := flow.Next(time.Unix(2, 0), Poll{"a": counted(1200, 20), "new": counted(9999, 9999)}, 10)
	assert.True(t, known)
	assert.Equal(t, Measure{PerSecond: 1000, ErrorPercent: 10}, Incoming(perSecond))
}
