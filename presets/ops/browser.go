package ops

import (
	"io"
	"sync"

	"github.com/cli/browser"
)

// Browse shows a URL in the user's browser. Where there is none, the URL that was printed has to do.
func Browse(url string) {
	quietBrowser()
	_ = browser.OpenURL(url)
}

// quietBrowser keeps the browser's own messages off the screens.
var quietBrowser = sync.OnceFunc(func() { browser.Stdout, browser.Stderr = io.Discard, io.Discard })
