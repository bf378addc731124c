package sandbox

import "meshup/engine/sandbox/internal/traffic"

// Load is simulated traffic for Drive. Match chooses its pods; nil chooses all. Each of them gets PerSecond requests, of which
// ErrorShare, from 0 to 1, fail. They take Latency. With RejectedConfig set, istiod reports that the pods' proxies rejected that.
type Load = traffic.Load

// Drive has the pods' proxies count a load until stop is called. A later load goes over an earlier one, so one
// that matches only the pods of a new version gives that version more errors, more latency, or no traffic at all.
func (s *Sandbox) Drive(load Load) (stop func()) { return s.traffic.Add(load) }
