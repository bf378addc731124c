package ops

import (
	"path/filepath"
	"regexp"

	"meshup/engine/text"
	"meshup/presets/config"
)

// OtherContexts lists the kubeconfig's contexts that On can take. It reads only local files.
func (s *Session) OtherContexts() (others []string) {
	if s.Connection.Server != "" || s.Connection.Token != "" { // these flags are for one cluster
		return nil
	}
	all, _, _ := s.Connection.Contexts() // connecting reports a bad kubeconfig
	current := s.ContextName()
	for _, name := range all {
		if name != current {
			others = append(others, name)
		}
	}
	return others
}

var notInFileNames = regexp.MustCompile(`[^\w.-]+`)

// On returns a session for another context. A config file that is pinned to a different one does not come along:
// the new session's file is meshup-CONTEXT.yaml, beside it.
func (s *Session) On(kubeContext string) *Session {
	options := s.Options
	options.Connection.Context = kubeContext
	other := New(options)
	file, _ := config.Load(s.File) // connecting reports a bad file
	if _, err := other.connection(file); err != nil {
		other.File = filepath.Join(filepath.Dir(s.File), "meshup-"+notInFileNames.ReplaceAllString(kubeContext, "-")+".yaml")
		other.FileRequired = false
	}
	return other
}

// ContextName is the kubeconfig context that an operation would use now, or "". It reads only local files.
func (s *Session) ContextName() string {
	pin, _ := config.Load(s.File) // whatever is wrong here, connecting says
	conn, _ := s.connection(pin)
	_, name, _ := conn.Contexts()
	return text.Line(name)
}
