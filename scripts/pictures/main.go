// Command pictures runs meshup on its sandbox in an emulated terminal, presses keys, and saves what the screen shows.
// It is a module of its own, so that meshup does not depend on a terminal emulator and a font renderer.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type size struct{ columns, rows int }

var (
	readmeSize = size{120, 36}
	allSizes   = []size{{80, 24}, {200, 50}, readmeSize}
)

func main() {
	meshup := flag.String("meshup", "bin/meshup", "the program to run")
	out := flag.String("out", "docs/pictures", "the folder for the README's pictures")
	review := flag.String("review", "", "a folder for pictures of every screen, at three sizes, dark and light")
	fonts := flag.String("fonts", "/usr/share/fonts/truetype/dejavu", "the folder of the DejaVu fonts")
	only := flag.String("tour", "", "take only this tour: install or upgrade")
	flag.Parse()

	painter, err := newPainter(*fonts)
	for _, tour := range tours {
		if err == nil && (*only == "" || *only == tour.name) {
			err = take(tour, *meshup, &camera{painter: painter, out: *out, review: *review})
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "pictures:", err)
		os.Exit(1)
	}
}

func take(t tour, meshup string, c *camera) (err error) {
	if c.terminal, err = startTerminal(meshup, t.args, readmeSize); err != nil {
		return err
	}
	t.walk(c)
	return errors.Join(c.err, c.stop())
}

// camera is a terminal of which pictures are taken. After its first error it does nothing.
type camera struct {
	*terminal
	painter     *painter
	out, review string
}

// publish saves one of the README's pictures.
func (c *camera) publish(name string) {
	c.save(filepath.Join(c.out, name+".png"), dark)
	c.inspect(name)
}

// inspect saves a screen at every size and on both backgrounds, if a review was asked for.
func (c *camera) inspect(name string) {
	if c.review == "" {
		return
	}
	for _, s := range allSizes {
		c.resize(s)
		for _, p := range []palette{dark, light} {
			c.save(filepath.Join(c.review, fmt.Sprintf("%s-%dx%d-%s.png", name, s.columns, s.rows, p.name)), p)
		}
	}
}

func (c *camera) save(path string, p palette) {
	if c.err != nil {
		return
	}
	if c.err = os.MkdirAll(filepath.Dir(path), 0o755); c.err == nil {
		c.err = c.painter.save(path, c.cells(), p)
	}
}

// keys presses each of some keys, which spaces separate.
func (c *camera) keys(names string) {
	for name := range strings.FieldsSeq(names) {
		c.press(name)
	}
}
