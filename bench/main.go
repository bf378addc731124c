// Command bench times meshup and helmfile on fresh sandboxes. `make bench` runs it.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

// The measures that the report sets against each other.
const (
	install         = "install, meshup (s)"
	helmfileInstall = "install, helmfile (s)"
	onlyCRDs        = "install, only the CRDs (s)"
	again           = "nothing to change, meshup (s)"
	helmfileAgain   = "nothing to change, helmfile (s)"
	bareReading     = "nothing to change, only reading (s)"
	few             = "20 small releases (s)"
	many            = "200 small releases (s)"
	promote         = "promote of 300 workloads (s)"
	bareRollouts    = "their bare rollouts (s)"
)

// longTrials take minutes, and so run once.
var longTrials = []string{"promote", "commands"}

var ratios = []struct {
	name, over, under string
	target            float64
}{
	{"install, against helmfile", install, helmfileInstall, 0.33},
	{"  its floor, the CRDs alone", onlyCRDs, helmfileInstall, 0.33},
	{"nothing to change, against helmfile", again, helmfileAgain, 0.03},
	{"  its floor, reading without comparing", bareReading, helmfileAgain, 0.03},
	{"200 releases against 20", many, few, 10},
	{"promote, against the bare rollouts", promote, bareRollouts, 1.2},
}

// samples holds each measure's value in every round.
type samples struct {
	measures []string
	values   map[string][]float64
}

func (s *samples) add(measure string, value float64) {
	if s.values[measure] == nil {
		s.measures = append(s.measures, measure)
	}
	s.values[measure] = append(s.values[measure], value)
}

func (s *samples) median(measure string) float64 {
	sorted := slices.Sorted(slices.Values(s.values[measure]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func main() {
	b := &bench{samples: samples{values: map[string][]float64{}}}
	flag.StringVar(&b.meshup, "meshup", "bin/meshup", "the program to time")
	flag.StringVar(&b.mirror, "mirror", "", "the folder of upstream charts")
	rounds := flag.Int("rounds", 3, "how many times to take each measure")
	only := flag.String("only", "meshup,helmfile,floor,scale,promote,commands", "the trials to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, *rounds, strings.Split(*only, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
	b.report()
}

func (b *bench) run(ctx context.Context, rounds int, only []string) (err error) {
	var errs [3]error
	b.meshup, errs[0] = filepath.Abs(b.meshup)
	b.mirror, errs[1] = filepath.Abs(b.mirror)
	b.dir, errs[2] = os.MkdirTemp("", "meshup-bench-")
	defer func() { _ = os.RemoveAll(b.dir) }()
	if err := cmp.Or(errs[0], errs[1], errs[2], os.CopyFS(b.dir, inputs)); err != nil {
		return err
	}
	trials := map[string][]trial{
		"meshup": {b.timeMeshup}, "helmfile": {b.timeHelmfile}, "floor": {b.timeCRDs},
		"scale":   {b.timeReleases(few, 20), b.timeReleases(many, 200)},
		"promote": {b.timePromote}, "commands": {b.timeCommands("small", 0), b.timeCommands("5,000 pods", 5000)},
	}
	for round := range rounds {
		for _, name := range only {
			if trials[name] == nil {
				return fmt.Errorf("there is no trial %q", name)
			}
			if round > 0 && slices.Contains(longTrials, name) {
				continue
			}
			log.Printf("round %d of %d: %s", round+1, rounds, name)
			for _, trial := range trials[name] {
				if err := onFreshSandbox(ctx, trial); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func (b *bench) report() {
	fmt.Printf("\nA real API server %s away; simulated pods that start in %s.\n\n", latency, podStart)
	fmt.Printf("%-60s %8s   %s\n", "", "median", "every round")
	for _, measure := range b.measures {
		fmt.Printf("%-60s %8.2f   %.2f\n", measure, b.median(measure), b.values[measure])
	}

	fmt.Println()
	for _, ratio := range ratios {
		if b.values[ratio.over] != nil && b.values[ratio.under] != nil {
			fmt.Printf("%-60s %8.3f   target: at most %.2f\n", ratio.name, b.median(ratio.over)/b.median(ratio.under), ratio.target)
		}
	}
}
