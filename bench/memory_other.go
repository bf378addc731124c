//go:build !linux

package main

import (
	"math"
	"os"
)

// peakMegabytes is never reached, since the sandbox runs only on Linux.
func peakMegabytes(*os.ProcessState) float64 { return math.NaN() }
