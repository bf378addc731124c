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

// The measures, in the order of the report.
const (
	install         = "install, meshup (s)"
	helmfileInstall = "install, helmfile (s)"
	again           = "nothing to change, meshup (s)"
	helmfileAgain   = "nothing to change, helmfile (s)"
	writes          = "nothing to change, meshup (writes)"
	helmfileWrites  = "nothing to change, helmfile (writes)"
	firstPreview    = "preview, first component (s)"
	wholePreview    = "preview, whole (s)"
	memory          = "install, meshup's peak memory (MB)"
	installCPU      = "install, meshup's CPU (s)"
	few             = "20 small releases (s)"
	many            = "200 small releases (s)"
)

// samples holds each measure's value in every round.
type samples map[string][]float64

func (s samples) add(measure string, value float64) { s[measure] = append(s[measure], value) }

func (s samples) median(measure string) float64 {
	sorted := slices.Sorted(slices.Values(s[measure]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func main() {
	b := &bench{samples: samples{}}
	flag.StringVar(&b.meshup, "meshup", "bin/meshup", "the program to time")
	flag.StringVar(&b.mirror, "mirror", "", "the folder of upstream charts")
	rounds := flag.Int("rounds", 3, "how many times to take each measure")
	only := flag.String("only", "meshup,helmfile,scale", "the trials to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, *rounds, strings.Split(*only, ","))
	if stop(); err != nil {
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
	trials := map[string][]trial{"meshup": {b.timeMeshup}, "helmfile": {b.timeHelmfile}, "scale": {b.timeReleases(few, 20), b.timeReleases(many, 200)}}
	for round := range rounds {
		for _, name := range only {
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
	fmt.Printf("\nA real API server %s away; simulated pods that start in %s.\n\n%-40s %8s   %s\n", latency, podStart, "", "median", "every round")
	for _, measure := range []string{install, helmfileInstall, again, helmfileAgain, writes, helmfileWrites, firstPreview, wholePreview, memory, installCPU, few, many} {
		if len(b.samples[measure]) > 0 {
			fmt.Printf("%-40s %8.2f   %.2f\n", measure, b.median(measure), b.samples[measure])
		}
	}
	fmt.Println()
	for _, ratio := range []struct {
		name, over, under string
		target            float64
	}{
		{"install, against helmfile", install, helmfileInstall, 0.60},
		{"nothing to change, against helmfile", again, helmfileAgain, 0.15},
		{"200 releases against 20", many, few, 10},
	} {
		if len(b.samples[ratio.over]) > 0 && len(b.samples[ratio.under]) > 0 {
			fmt.Printf("%-40s %8.2f   target: at most %.2f\n", ratio.name, b.median(ratio.over)/b.median(ratio.under), ratio.target)
		}
	}
}
