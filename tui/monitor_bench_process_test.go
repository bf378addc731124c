package tui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/kube"
	"meshup/presets/ops"
)

// probeVariable holds a probeTask, and turns the test binary into the monitor that BenchmarkMonitor measures.
const probeVariable = "MESHUP_BENCH_PROBE"

type probeTask struct {
	Kubeconfig, Mirror, CacheDir string
	Launched                     time.Time
	// Proxies is how many a full picture shows.
	Proxies int
	// Flood reads the logs of the last row's first pod.
	Flood bool
}

// probe is the app at 200x50 with the real renderer. It keeps no frames, which would count as its memory.
type probe struct {
	*app
	program *tea.Program
}

// look asks for a frame, after the messages before it.
type look chan frameTaken

type frameTaken struct {
	text string
	took time.Duration
}

func (p *probe) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if reply, asked := msg.(look); asked {
		began := time.Now()
		reply <- frameTaken{p.View(), time.Since(began)}
		return p, nil
	}
	_, cmd := p.app.Update(msg)
	return p, cmd
}

func (p *probe) frame() frameTaken {
	reply := make(look)
	p.program.Send(reply)
	return <-reply
}

// press returns once the key is handled and its frame drawn, which is when the program takes another message.
func (p *probe) press(key tea.KeyMsg) time.Duration {
	began := time.Now()
	p.program.Send(key)
	p.program.Send(struct{}{})
	return time.Since(began)
}

func (p *probe) await(pattern string) (match []string, err error) {
	for deadline := time.Now().Add(time.Minute); match == nil; time.Sleep(25 * time.Millisecond) {
		screen := p.frame().text
		if match = regexp.MustCompile(pattern).FindStringSubmatch(screen); time.Now().After(deadline) {
			return nil, fmt.Errorf("no %q in\n%s", pattern, screen)
		}
	}
	return match, nil
}

func runProbe(encoded string) int {
	var task probeTask
	figures := map[string]float64{}
	err := json.Unmarshal([]byte(encoded), &task)
	if err == nil {
		err = task.run(figures)
	}
	if err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(figures)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (task probeTask) run(figures map[string]float64) (err error) {
	session := ops.New(ops.Options{Connection: kube.Connection{Kubeconfig: task.Kubeconfig}, Mirror: task.Mirror, CacheDir: task.CacheDir})
	a, err := newApp(context.Background(), session, Start{Screen: Home}, ops.Browse)
	if err != nil {
		return err
	}
	a.width, a.height = 200, 50
	p := &probe{app: a}
	p.program = tea.NewProgram(p, tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithAltScreen())
	go func() {
		defer p.program.Quit()
		if task.Flood {
			err = p.flood(figures)
		} else {
			err = p.browse(task, figures)
		}
	}()
	_, runErr := p.program.Run()
	figures["peak-MB"] = megabytes("VmHWM")
	return errors.Join(err, runErr)
}

func (p *probe) browse(task probeTask, figures map[string]float64) error {
	p.frame()
	figures["first-screen-ms"] = milliseconds(time.Since(task.Launched))
	if _, err := p.await("(?s)Components.*istiod"); err != nil {
		return err
	}
	figures["components-ms"] = milliseconds(time.Since(task.Launched))
	if _, err := p.await(fmt.Sprintf(`(?s)Healthy.* %d proxies`, task.Proxies)); err != nil {
		return err
	}
	figures["full-picture-ms"] = milliseconds(time.Since(task.Launched))
	var frames []time.Duration
	p.press(tea.KeyMsg{Type: tea.KeyTab})
	for range benchNamespaces {
		p.press(tea.KeyMsg{Type: tea.KeyDown})
		frames = append(frames, p.frame().took)
	}
	summarise(figures, "frame", frames)
	return nil
}

func (p *probe) flood(figures map[string]float64) error {
	if _, err := p.await("Healthy"); err != nil {
		return err
	}
	p.press(tea.KeyMsg{Type: tea.KeyTab})
	p.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("Gl")})
	p.press(tea.KeyMsg{Type: tea.KeyTab})
	// Keys are pressed for a while, and then for as long again to see whether memory still grows.
	var keys []time.Duration
	var lines [2]float64
	const spell = 5 * time.Second
	for i, unit := range []string{"MB-at-5s", "MB-at-10s"} {
		for began := time.Now(); time.Since(began) < spell; time.Sleep(30 * time.Millisecond) {
			keys = append(keys, p.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("z")}))
		}
		newest, err := p.await(`(?s).*line (\d+)`)
		if err != nil {
			return err
		}
		figures[unit] = megabytes("VmRSS")
		if lines[i], err = strconv.ParseFloat(newest[1], 64); err != nil {
			return err
		}
	}
	figures["lines/s"] = (lines[1] - lines[0]) / spell.Seconds()
	summarise(figures, "key", keys)
	return nil
}

func summarise(figures map[string]float64, name string, times []time.Duration) {
	slices.Sort(times)
	figures[name+"-median-ms"], figures[name+"-p99-ms"] = milliseconds(times[len(times)/2]), milliseconds(times[len(times)*99/100])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// megabytes reads one of Linux's figures for this process's resident memory.
func megabytes(field string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		panic(err)
	}
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64) // digits only
	return kilobytes / 1024
}
