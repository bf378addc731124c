package spec

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/distribution/reference"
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
