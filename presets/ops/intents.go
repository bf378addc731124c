package ops

import (
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// The driver's types, under the names that commands and screens know them by.
type (
	// Intent is something that the user wants done. Session.Plan turns it into a Change.
	Intent = change.Intent
	// Flags are the user's choices for one change.
	Flags = spec.Flags
	// Change is all that an intent would do.
	Change = change.Change
	// Choice is a flag with which the user may overrule a safe default.
	Choice = change.Choice
	// Check is one check of a change, and how much it found.
	Check = change.Check
	// Observer hears of a plan as it is made.
	Observer = change.Observer
	// Result is how a run ended.
	Result = change.Result
	// Cluster is what a header shows.
	Cluster = change.Cluster
)

// Apply is the intent to make the cluster match a config. The config's file is saved first, if it was edited.
func Apply(cfg *config.Config, flags Flags) Intent {
	return Intent{Command: spec.Apply, Config: cfg, Flags: flags}
}

// Uninstall is the intent to remove components, or whole blocks such as istio; with no names, all of them.
func Uninstall(names []string, flags Flags) Intent {
	return Intent{Command: spec.Uninstall, Args: names, Flags: flags}
}

// Restart is the intent to restart workloads whose proxy is stale. Only in namespaces that are named does that include taking a proxy away.
func Restart(namespaces []string, flags Flags) Intent {
	return Intent{Command: spec.Restart, Args: namespaces, Flags: flags}
}

// CanaryStart is the intent to install a version as the canary.
func CanaryStart(version string, flags Flags) Intent {
	return Intent{Command: spec.CanaryStart, Args: []string{version}, Flags: flags}
}

// CanaryShift is the intent to move namespaces to the canary.
func CanaryShift(namespaces []string, flags Flags) Intent {
	return Intent{Command: spec.CanaryShift, Args: namespaces, Flags: flags}
}

// CanaryPromote is the intent to make the canary stable.
func CanaryPromote(flags Flags) Intent { return Intent{Command: spec.CanaryPromote, Flags: flags} }

// CanaryRollback is the intent to undo shifts and a promotion.
func CanaryRollback(flags Flags) Intent { return Intent{Command: spec.CanaryRollback, Flags: flags} }

// CanaryRetire is the intent to remove the old stable revision, or else an abandoned canary.
func CanaryRetire() Intent { return Intent{Command: spec.CanaryRetire} }

// Upgrade is the intent to take the whole mesh to a version, and to go back if a workload does worse on it.
func Upgrade(version string, flags Flags) Intent {
	return Intent{Command: spec.Upgrade, Args: []string{version}, Flags: flags}
}

// RotateWebhooks is the intent to renew the certificates of Linkerd's webhooks.
func RotateWebhooks() Intent { return Intent{Command: spec.RotateWebhooks} }

// RotateIssuer is the intent to renew Linkerd's issuer under the same trust anchor.
func RotateIssuer() Intent { return Intent{Command: spec.RotateIssuer} }

// RotateAnchor is the intent to move Linkerd to a new trust anchor.
func RotateAnchor(flags Flags) Intent { return Intent{Command: spec.RotateAnchor, Flags: flags} }
