package ops

import "meshup/presets/mesh/istio"

// CanaryStart is the intent to install a version as the canary.
func CanaryStart(version string, flags Flags) Intent {
	return Perform(istio.Start(version, flags.AllowDowngrade), flags)
}

// CanaryShift is the intent to move namespaces to the canary.
func CanaryShift(namespaces []string, flags Flags) Intent {
	return Perform(istio.Shift(namespaces), flags)
}

// CanaryPromote is the intent to make the canary stable.
func CanaryPromote(flags Flags) Intent { return Perform(istio.Promote(), flags) }

// CanaryRollback is the intent to undo shifts and a promotion.
func CanaryRollback() Intent { return Perform(istio.Rollback(), Flags{}) }

// CanaryRetire is the intent to remove the old stable revision, or else an abandoned canary.
func CanaryRetire() Intent { return Perform(istio.Retire(), Flags{}) }
