package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"meshup/presets/outdated"
)

func (a *app) outdatedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "outdated", GroupID: groupOperate, Short: "Show newer versions of every component, and the way to each", Args: cobra.NoArgs,
		Example: "  meshup outdated\n  meshup outdated -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			components, err := a.session().Outdated(cmd.Context())
			switch {
			case err != nil:
				return err
			case a.json():
				a.encodeIndented(struct {
					Components []outdated.Component `json:"components"`
				}{append([]outdated.Component{}, components...)}, "  ")
			case len(components) == 0:
				a.say("meshup has installed nothing here.")
			default:
				a.printOutdated(components)
			}
			return nil
		},
	}
}

func (a *app) printOutdated(components []outdated.Component) {
	a.say("%s", table("COMPONENT\tINSTALLED\tTESTED\tPUBLISHED\tNEXT", rows(components, func(c outdated.Component) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", c.Name, c.Installed, cmp.Or(c.Tested, "-"), cmp.Or(c.Published, "?"), nextFor(c))
	})))

	for _, c := range components {
		if len(c.Hops) > 1 {
			a.say("%s takes %d upgrades: %s.", c.Name, len(c.Hops), strings.Join(append([]string{c.Installed}, c.Hops...), " → "))
		}
		if !c.Fits {
			a.say("%s %s is supported on Kubernetes %s, which this cluster is not.", c.Name, c.Target, c.Kubernetes)
		}
		if c.Unanswered != "" {
			a.warn("warning: %s: its repository did not answer: %s", c.Name, c.Unanswered)
		}
	}
}

func nextFor(c outdated.Component) string {
	switch {
	case c.Next != "":
		return c.Next
	case c.Published == "":
		return "nothing newer is known"
	}
	return "up to date"
}
