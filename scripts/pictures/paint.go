package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// palette is a terminal's colours, as 0xRRGGBB.
type palette struct {
	name                   string
	background, foreground uint32
	basic                  [16]uint32
}

var (
	dark = palette{"dark", 0x14181f, 0xdde3ea, [16]uint32{
		0x14181f, 0xf0616d, 0x6bcb77, 0xe5b95c, 0x61a0ef, 0xc68cf0, 0x4cc3d1, 0xc5ccd6,
		0x59626f, 0xff8089, 0x8ce096, 0xf2d083, 0x86b9f7, 0xd9aef7, 0x79dbe6, 0xffffff,
	}}
	light = palette{"light", 0xffffff, 0x1f2328, [16]uint32{
		0x000000, 0xcd3131, 0x107c10, 0x949800, 0x0451a5, 0xbc05bc, 0x0598bc, 0x555555,
		0x888888, 0xcd3131, 0x14ce14, 0xb5ba00, 0x0451a5, 0xbc05bc, 0x0598bc, 0xffffff,
	}}
)

func rgb(hex uint32) color.RGBA {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 0xff}
}

// colours returns a cell's foreground and background. meshup uses only the sixteen basic colours.
func (p palette) colours(style uv.Style) (foreground, background color.RGBA) {
	foreground, background = rgb(p.foreground), rgb(p.background)
	if basic, set := style.Fg.(ansi.BasicColor); set {
		foreground = rgb(p.basic[basic])
	}
	if basic, set := style.Bg.(ansi.BasicColor); set {
		background = rgb(p.basic[basic])
	}
	if style.Attrs&uv.AttrReverse != 0 {
		foreground, background = background, foreground
	}
	if style.Attrs&uv.AttrFaint != 0 {
		mix := func(a, b uint8) uint8 { return uint8((3*int(a) + 2*int(b)) / 5) }
		foreground = color.RGBA{mix(foreground.R, background.R), mix(foreground.G, background.G), mix(foreground.B, background.B), 0xff}
	}
	return foreground, background
}

// At this size the font's box-drawing characters meet.
const (
	fontSize                        = 20
	cellWidth, cellHeight, baseline = 12, 23, 18
	margin                          = 14
)

// painter has a font for plain text, one for bold, and one for the symbols that those lack.
type painter struct{ plain, bold, symbols font.Face }

func newPainter(folder string) (*painter, error) {
	p := &painter{}
	for file, face := range map[string]*font.Face{"DejaVuSansMono.ttf": &p.plain, "DejaVuSansMono-Bold.ttf": &p.bold, "DejaVuSans.ttf": &p.symbols} {
		data, err := os.ReadFile(filepath.Join(folder, file))
		if err != nil {
			return nil, fmt.Errorf("%w; install the DejaVu fonts, or name their folder with -fonts", err)
		}
		parsed, err := opentype.Parse(data)
		if err != nil {
			return nil, err
		}
		if *face, err = opentype.NewFace(parsed, &opentype.FaceOptions{Size: fontSize, DPI: 72}); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *painter) faceFor(cell uv.Cell) font.Face {
	face := p.plain
	if cell.Style.Attrs&uv.AttrBold != 0 {
		face = p.bold
	}
	if _, has := face.GlyphAdvance([]rune(cell.Content)[0]); !has {
		return p.symbols
	}
	return face
}

func (p *painter) save(path string, rows [][]uv.Cell, colours palette) error {
	picture := image.NewRGBA(image.Rect(0, 0, len(rows[0])*cellWidth+2*margin, len(rows)*cellHeight+2*margin))
	draw.Draw(picture, picture.Rect, image.NewUniform(rgb(colours.background)), image.Point{}, draw.Src)
	for y, row := range rows {
		for x, cell := range row {
			foreground, background := colours.colours(cell.Style)
			area := image.Rect(0, 0, cellWidth, cellHeight).Add(image.Pt(margin+x*cellWidth, margin+y*cellHeight))
			draw.Draw(picture, area, image.NewUniform(background), image.Point{}, draw.Src)
			if cell.Content != "" && cell.Content != " " {
				pen := font.Drawer{Dst: picture, Src: image.NewUniform(foreground), Face: p.faceFor(cell), Dot: fixed.P(area.Min.X, area.Min.Y+baseline)}
				pen.DrawString(cell.Content)
			}
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}
