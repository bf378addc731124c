package linkerd

import (
	"slices"

	"meshup/presets/spec"
)

// The rotations' phases, as the cluster's records name them. The components are told which one they are built for.
const (
	phaseTrust   = "trust"
	phaseSwitch  = "switch"
	phaseRenew   = "renew"
	phaseDrop    = "drop"
	phaseReplace = "replace"
)

// rotateWebhooks renews the certificates that the API server calls Linkerd by.
func rotateWebhooks(snapshot spec.Snapshot) spec.Procedure {
	return rotation(snapshot, injectorCertificate, "The webhooks have new certificates.", []spec.Phase{
		{PhaseID: named(phaseRenew), Title: "Renew the webhooks' certificates"},
		{PhaseID: named(phaseDrop), Title: "Stop trusting any webhook certificate from before meshup"},
	})
}

// rotateIssuer renews the issuer under the same trust anchor.
func rotateIssuer(snapshot spec.Snapshot) spec.Procedure {
	procedure := rotation(snapshot, issuerName, "The issuer is new. Proxies take it up as they renew, within a day, with no restart.", []spec.Phase{
		{PhaseID: named(phaseRenew), Title: "Renew the issuer under the same trust anchor"},
	})
	procedure.TakesFromFile = identityKeys
	return procedure
}

// rotateAnchor moves the mesh to a new trust anchor, so that no proxy ever distrusts the issuer in use.
func rotateAnchor(snapshot spec.Snapshot) spec.Procedure {
	everyProxy := spec.Selection{Applications: true, Gateways: true}
	everywhere := spec.End{RootsEverywhere: true}
	phases := []spec.Phase{
		{PhaseID: named(phaseTrust), Title: "Trust the new anchor beside the old, and restart every meshed workload", Restarts: everyProxy, End: everywhere},
		{PhaseID: named(phaseSwitch), Title: "Switch to an issuer under the new anchor", End: everywhere},
		{PhaseID: named(phaseRenew), Title: "Restart every meshed workload for a certificate from the new issuer", Restarts: everyProxy, End: everywhere},
		{PhaseID: named(phaseDrop), Title: "Stop trusting the old anchor, and restart every meshed workload", Restarts: everyProxy},
	}

	// Once the identity has lapsed no restarted pod can start, and there is no trust left to keep.
	resumed := snapshot.Resumed()
	if snapshot.Trust.Lapsed || resumed != nil && resumed.Phase == phaseReplace {
		phases = []spec.Phase{{
			PhaseID: named(phaseReplace), Restarts: everyProxy, KeepGoing: true,
			Title: "The identity has expired: replace the trust anchor and the issuer at once, and restart every meshed workload",
		}}
	}

	procedure := rotation(snapshot, signingAnchor, "The mesh is on the new trust anchor.", phases)
	procedure.TakesFromFile = identityKeys
	return procedure
}

// identityKeys hold the user's own certificate files, which a rotation is there to bring in.
var identityKeys = []string{spec.Linkerd + ".identity"}

func named(phase string) spec.PhaseID { return spec.PhaseID{Name: phase} }

// rotation begins at the phase that an unfinished run had reached, and promises that the certificate ends up replaced.
func rotation(snapshot spec.Snapshot, certificate, done string, phases []spec.Phase) spec.Procedure {
	old := snapshot.Trust.Fingerprints[certificate]
	if resumed := snapshot.Resumed(); resumed != nil {
		reached := slices.IndexFunc(phases, func(phase spec.Phase) bool { return phase.Name == resumed.Phase })
		old, phases = resumed.From, phases[max(0, reached):]
	}
	for i := range phases {
		phases[i].Command = snapshot.Command
		phases[i].Writes = installedMesh(snapshot.Inventory)
		phases[i].NeedsPreviousPhase = i > 0 // each is built from the keys that the one before has stored
	}
	phases[len(phases)-1].End.Replaced = map[string]string{certificate: old} // if there was none, there has to be one by then
	return spec.Procedure{Title: phases[0].Title, From: old, Phases: phases, Notes: []string{done}}
}
