// Package assets holds meshup's embedded data.
package assets

import "embed"

// Catalogue has a file for each preset: its charts' repositories, tested versions and Kubernetes ranges.
//
//go:embed catalogue/*.yaml
var Catalogue embed.FS

// Starters are the configs of `meshup init --preset`. The first line of each is a comment that describes it.
//
//go:embed starters/*.yaml
var Starters embed.FS

// Upgrades has a file for each mesh: what changes between its versions, and when that matters.
//
//go:embed upgrades/*.yaml
var Upgrades embed.FS
