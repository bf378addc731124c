// Package valid checks the form of a setting, for the config file and the wizard alike.
package valid

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"meshup/engine/image"
)

// Names checks one or more names, of namespaces or Services, that a chart is given.
func Names(answer string) error {
	err := Labels(answer)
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

// Labels is Names for names that no chart is given.
func Labels(answer string) error {
	for _, name := range Items(answer) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New(strconv.Quote(name) + " is not a valid name: use lower-case letters, digits and dashes")
		}
	}
	return nil
}

// Name is Names for at most one name.
func Name(answer string) error {
	if strings.ContainsAny(answer, ", ") {
		return errors.New("give one name")
	}
	return Names(answer)
}

// Domain checks a DNS name.
func Domain(answer string) error {
	switch {
	case answer == "":
		return nil
	case len(validation.IsDNS1123Subdomain(answer)) > 0:
		return errors.New(strconv.Quote(answer) + " is not a domain name")
	}
	return staysText(answer)
}

// Registry checks a registry's host, with an optional path.
func Registry(answer string) error {
	if _, err := reference.ParseNormalizedNamed(strings.TrimSuffix(answer, "/") + "/image"); answer != "" && err != nil {
		return errors.New(strconv.Quote(answer) + " is not a registry: leave out https:// and any tag")
	}
	return nil
}

// URL checks the address of a server.
func URL(answer string) error {
	u, err := url.Parse(answer)
	switch {
	case answer == "":
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("is not an http:// or https:// URL")
	case u.User != nil:
		return errors.New("has credentials in it, which would be copied to ConfigMaps")
	}
	return nil
}

// Size checks the size of a volume.
func Size(answer string) error {
	if size, err := resource.ParseQuantity(answer); answer != "" && (err != nil || size.Value() < 1<<20) {
		return errors.New(strconv.Quote(answer) + " is not a volume's size, such as 20Gi")
	}
	return nil
}

// Image checks an image's reference.
func Image(answer string) error {
	if answer == "" {
		return nil
	}
	_, err := image.Parse(answer)
	return err
}

// Items splits a list that was typed with commas or spaces.
func Items(answer string) []string {
	return strings.FieldsFunc(answer, func(r rune) bool { return r == ',' || r == ' ' })
}
