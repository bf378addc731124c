package spec

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// ValidNames is a Validate for one or more names, of namespaces or Services, that a chart is given.
func ValidNames(s *Survey, answer string) error {
	err := ValidLabels(s, answer)
	for _, name := range Items(answer) {
		err = cmp.Or(err, staysText(name))
	}
	return err
}

// staysText refuses what would not come back as text from a template that does not quote it, as most do not.
func staysText(name string) error {
	var read any
	if yaml.Unmarshal([]byte(name), &read) != nil || read != name {
		return errors.New(strconv.Quote(name) + " would be read as a number, a yes or a no by the charts that are given it")
	}
	return nil
}

// ValidLabels is ValidNames for names that no chart is given.
func ValidLabels(_ *Survey, answer string) error {
	for _, name := range Items(answer) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New(strconv.Quote(name) + " is not a valid name: use lower-case letters, digits and dashes")
		}
	}
	return nil
}

// ValidName is ValidNames for at most one name.
func ValidName(s *Survey, answer string) error {
	if strings.ContainsAny(answer, ", ") {
		return errors.New("give one name")
	}
	return ValidNames(s, answer)
}

// ValidDomain is a Validate for a DNS name.
func ValidDomain(_ *Survey, answer string) error {
	switch {
	case answer == "":
		return nil
	case len(validation.IsDNS1123Subdomain(answer)) > 0:
		return errors.New(strconv.Quote(answer) + " is not a domain name")
	}
	return staysText(answer)
}

// ValidRegistry is a Validate for a registry's host, with an optional path.
func ValidRegistry(_ *Survey, answer string) error {
	if _, err := reference.ParseNormalizedNamed(strings.TrimSuffix(answer, "/") + "/image"); answer != "" && err != nil {
		return errors.New(strconv.Quote(answer) + " is not a registry: leave out https:// and any tag")
	}
	return nil
}

// ValidURL is a Validate for the address of a server.
func ValidURL(_ *Survey, answer string) error {
	switch u, err := url.Parse(answer); {
	case answer == "":
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("is not an http:// or https:// URL")
	case u.User != nil:
		return errors.New("has credentials in it, which would be copied to ConfigMaps")
	}
	return nil
}

// ValidSize is a Validate for the size of a volume.
func ValidSize(_ *Survey, answer string) error {
	if size, err := resource.ParseQuantity(answer); answer != "" && (err != nil || size.Value() < 1<<20) {
		return errors.New(strconv.Quote(answer) + " is not a volume's size, such as 20Gi")
	}
	return nil
}

// ValidImage is a Validate for an image's reference.
func ValidImage(_ *Survey, answer string) error {
	if answer == "" {
		return nil
	}
	_, err := ParseImage(answer)
	return err
}

// Check refuses a setting that a question's Validate would refuse.
func (e *Env) Check(path, value string, validate func(*Survey, string) error, next string) {
	if err := validate(nil, value); err != nil {
		e.Refuse(path, err.Error(), next)
	}
}

// UserNamespaces checks a list of namespaces for the user's workloads, each with CheckName or CheckLabel, and returns each once.
func (e *Env) UserNamespaces(path string, names []string, check func(path, name string)) (unique []string) {
	for i, name := range names {
		if at := path + "." + strconv.Itoa(i); name == "" {
			e.Refuse(at, "is empty", "name a namespace, or remove the entry")
		} else if check(at, name); !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}

// KeepsNamespaces refuses to drop, from the list at path, a namespace that still holds objects of a kind.
func (e *Env) KeepsNamespaces(ctx context.Context, path string, before, now []string, apiVersion, kind string) {
	for _, namespace := range before {
		if !slices.Contains(now, namespace) && len(e.Find(ctx, apiVersion, kind, namespace, "")) > 0 {
			e.Refuse(path, "no longer lists "+namespace+", whose "+kind+"s would stop working", "list it again, or delete those first")
		}
	}
}

// CheckName is CheckLabel for a name that a chart is given.
func (e *Env) CheckName(path, name string) {
	if e.CheckLabel(path, name); name != "" && ValidLabels(nil, name) == nil {
		e.Check(path, name, ValidNames, "choose a name that is a word")
	}
}

// CheckLabel refuses a name that Kubernetes would not take for a namespace or a Service. "" passes.
func (e *Env) CheckLabel(path, name string) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		e.Refuse(path, strconv.Quote(name)+" is not a valid name", "use at most 63 lower-case letters, digits and dashes")
	}
}
