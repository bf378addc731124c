// Package examples lets the tests apply the example configs exactly as they are written.
package examples

import "embed"

// Files holds each example under its file name.
//
//go:embed *.yaml
var Files embed.FS
