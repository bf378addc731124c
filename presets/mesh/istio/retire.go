package istio

import (
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// retire removes the old stable revision, or else an abandoned canary, with its tags.
func (c canary) retire() (spec.Procedure, error) {
	going, err := c.revisionToRetire()
	if err != nil {
		return spec.Procedure{}, err
	}
	phase := c.retirePhase(c.layout, going)
	return spec.Procedure{Title: phase.Title, From: going.Name, Phases: []spec.Phase{phase}}, nil
}

// retirePhase is named for the role, so that the presets drop its tag, and a second run knows it once the revision has left the config.
func (c canary) retirePhase(current layout, going slot) spec.Phase {
	istiod := istiodName(going.Name)
	tags := []string{tagName(c.Tags.Of(going.Role))}
	for _, entry := range c.Inventory.Installed() {
		pointsToIt := strings.HasPrefix(entry.Name, tagName("")) && slices.Contains(entry.Needs, istiod)
		movesWithStable := entry.Name == tagName(c.Tags.Stable) || entry.Name == tagName(defaultName)
		if pointsToIt && !movesWithStable && !slices.Contains(tags, entry.Name) {
			tags = append(tags, entry.Name)
		}
	}
	return spec.Phase{
		PhaseID:        spec.PhaseID{Command: spec.CanaryRetire, Name: going.Role},
		Title:          "Retire revision " + going.Name,
		Edit:           current.without(going.Name),
		Writes:         spec.Scope{Named: tags}, // one that something else still names moves to stable
		AllowDowngrade: true,
		Removes:        append(slices.Clone(tags), istiod),
		End:            spec.End{Gone: []string{going.Name}},
	}
}

func (c canary) revisionToRetire() (slot, error) {
	if resumed := c.Resumed(); resumed != nil {
		return slot{Name: resumed.From, Role: resumed.Phase}, nil
	}
	going, found := c.layout.withRole(OldStable)
	if !found {
		going, found = c.layout.withRole(Canary)
	}
	if !found {
		return going, refusal("there is no old-stable or canary revision to retire", "`meshup status` lists the revisions")
	}
	return going, c.stillChosen(going)
}

// stillChosen says what in the config asks for a revision, or nil. What in the cluster uses it is the guard's to find.
func (c canary) stillChosen(going slot) error {
	inUse := problem.Problem{Object: istiodName(going.Name), Cause: "is still in use"}
	switch {
	case going.Role == Canary && len(c.layout.Shifted) > 0:
		inUse.Evidence = []string{"shifted: " + strings.Join(c.layout.Shifted, ", ")}
		inUse.Next = "run `meshup canary rollback` first"
	case slices.Contains(c.gatewayRoles(), going.Role):
		inUse.Evidence = []string{"a gateway has the role " + going.Role}
		inUse.Next = "remove that gateway's `role`, and run `meshup apply`"
	default:
		return nil
	}
	return inUse
}
