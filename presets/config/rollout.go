package config

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/engine/problem"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// shortestWindow leaves time for the polls that a verdict takes.
const shortestWindow = time.Second

// Rollout reads only that block, so that a mistake elsewhere in the file does not stop a restart.
func (c *Config) Rollout() (rollout spec.Rollout, problems problem.List) {
	problems = c.Doc.Decode(yamldoc.P("rollout"), &rollout)
	return rollout, onePerKey(problems, c.checkRollout(rollout))
}

func (c *Config) checkRollout(rollout spec.Rollout) (problems problem.List) {
	check := func(sound bool, key, cause, next string) {
		if !sound {
			problems = append(problems, c.refuse("rollout."+key, cause, next))
		}
	}
	gate, limits := rollout.Gate, rollout.Gate.Limits()
	check(rollout.Size() >= 1, "batchSize", "must be at least 1", "give the number of workloads to restart at once")
	check(rollout.Soak >= 0, "soak", "cannot be negative", "write it as 90s or 10m")
	check(limits.Window >= shortestWindow, "gate.window", "must be at least 1s", "write it as 30s or 2m")
	check(limits.ErrorPoints >= 0 && limits.ErrorPoints <= 100, "gate.maxErrorIncrease", "must be from 0 to 100", "write percentage points, such as 1")
	latencyIsSound := limits.LatencyPercent >= 0 && !math.IsInf(limits.LatencyPercent, 1)
	check(latencyIsSound, "gate.maxLatencyIncrease", "must be 0 or more", "write per cent, such as 50")
	check(len(gate.Command) == 0 || gate.Command[0] != "", "gate.command", "names no program", "write it as a list, such as [./smoke.sh, --quick]")

	seen := map[string]bool{}
	for i, wave := range rollout.Waves {
		check(len(wave) > 0, fmt.Sprintf("waves.%d", i), "is empty", "list namespaces in it, or remove it")
		for j, name := range wave {
			key := fmt.Sprintf("waves.%d.%d", i, j)
			isName := len(validation.IsDNS1123Label(name)) == 0
			check(isName, key, fmt.Sprintf("%q is not a namespace's name", name), "write each wave as a list, such as [shop, search]")
			check(!seen[name], key, name+" is listed twice", "list each namespace once")
			seen[name] = true
		}
	}
	return problems
}
