package spec

import (
	"slices"
	"time"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/source"
)

// Command is a kind of change. Its text is what the user types, and what the cluster's records hold.
type Command string

// The commands.
const (
	Apply     Command = "apply"
	Uninstall Command = "uninstall"
	// RollBack returns releases whose upgrade failed to their last good revision.
	RollBack Command = "roll back"
	Restart  Command = "restart"

	CanaryStart    Command = "canary start"
	CanaryShift    Command = "canary shift"
	CanaryPromote  Command = "canary promote"
	CanaryRollback Command = "canary rollback"
	CanaryRetire   Command = "canary retire"

	// Upgrade is a whole upgrade of either mesh.
	Upgrade Command = "upgrade"

	RotateWebhooks Command = "certs rotate webhooks"
	RotateIssuer   Command = "certs rotate issuer"
	RotateAnchor   Command = "certs rotate anchor"
)

// MovesProxies reports whether the command restarts workloads.
func (c Command) MovesProxies() bool {
	switch c {
	case Restart, CanaryShift, CanaryPromote, CanaryRollback, RotateAnchor, Upgrade:
		return true
	}
	return false
}

// ReadsWorkloads reports whether the command has to know every pod. A start says which of them will hold the upgrade up.
func (c Command) ReadsWorkloads() bool { return c.MovesProxies() || c == CanaryStart }

// Rotates reports whether the command replaces certificates.
func (c Command) Rotates() bool { return c == RotateWebhooks || c == RotateIssuer || c == RotateAnchor }

// UndoneByRollback reports whether CanaryRollback is a way out of the command, while its record stands.
func (c Command) UndoneByRollback() bool {
	return c == CanaryStart || c == CanaryShift || c == CanaryPromote || c == Upgrade
}

// Flags are the user's choices for one change. The zero value is the safe default.
type Flags struct {
	Prune             bool `json:"prune,omitempty"`
	DeleteData        bool `json:"deleteData,omitempty"`
	AllowDowngrade    bool `json:"allowDowngrade,omitempty"`
	AllowDowntime     bool `json:"allowDowntime,omitempty"`
	SkipCanary        bool `json:"skipCanary,omitempty"`
	RollbackOnFailure bool `json:"rollbackOnFailure,omitempty"`
	// Retire has an upgrade remove the old revision at its end.
	Retire bool `json:"retire,omitempty"`
	// Accept names the checks to go on past.
	Accept []problem.Check `json:"accept,omitempty"`

	// BatchSize, Soak and Gate go over the config's `rollout`, unless they are zero.
	BatchSize int            `json:"batchSize,omitempty"`
	Soak      *time.Duration `json:"soak,omitempty"`
	Gate      GateKind       `json:"gate,omitempty"`
	// LeaveOut names workloads that are not to be restarted, as in shop/deploy/cart.
	LeaveOut []string `json:"leaveOut,omitempty"`
}

// Recorded is what a step's record keeps of the flags: those that its command takes.
func (f Flags) Recorded(command Command) record.Options {
	installsVersion := command == Upgrade || command == CanaryStart
	mayRollBack := command == CanaryShift || command == CanaryPromote
	options := record.Options{
		AllowDowngrade:    f.AllowDowngrade && installsVersion,
		Retire:            f.Retire && command == Upgrade,
		RollbackOnFailure: f.RollbackOnFailure && mayRollBack,
	}
	if command.MovesProxies() {
		options.AllowDowntime = f.AllowDowntime
		options.ByReadiness = f.Gate == ByReadiness
		options.BatchSize = f.BatchSize
		options.Soak = f.Soak
		options.LeaveOut = f.LeaveOut
	}
	return options
}

// FlagsOf returns the flags with which a recorded step is taken up again.
func FlagsOf(options record.Options) Flags {
	flags := Flags{
		AllowDowngrade: options.AllowDowngrade, Retire: options.Retire, RollbackOnFailure: options.RollbackOnFailure,
		AllowDowntime: options.AllowDowntime, BatchSize: options.BatchSize, Soak: options.Soak, LeaveOut: options.LeaveOut,
	}
	if options.ByReadiness {
		flags.Gate = ByReadiness
	}
	return flags
}

// Overrule turns into warnings the checks that the user has accepted or, on the way back, all that could be.
func (f Flags) Overrule(problems problem.List, wayBack bool) problem.List {
	if wayBack {
		// A chart that may have been replaced is never installed unasked.
		waived := slices.DeleteFunc(problems.Checks(), func(check problem.Check) bool { return check == source.CheckDigest })
		problems = problems.Accept(waived)
	}
	return problems.Accept(f.Accept)
}
