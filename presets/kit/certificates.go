package kit

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"strings"

	"meshup/engine/pki"
	"meshup/presets/spec"
)

// KeptAnnotation tells the Secrets that meshup looks after from those that something else writes.
const KeptAnnotation = "meshup.io/kept"

// RequestAnnotation is cert-manager's, and names the Certificate that fills a Secret.
const RequestAnnotation = "cert-manager.io/certificate-name"

// File is a file that the config names. Key is the path of the setting that names it.
type File struct{ Key, Name string }

// ReadCertificates refuses a file with a key in it, since these files are copied to the cluster's config.
func ReadCertificates(env *spec.Env, file File) (data []byte, certs []*x509.Certificate) {
	data, ok := env.ReadFile(file.Key, file.Name)
	if !ok {
		return nil, nil
	}
	if strings.Contains(string(data), "PRIVATE KEY") {
		env.Refuse(file.Key, file.Name+" holds a private key", "leave only certificates in it")
		return nil, nil
	}

	certs, err := pki.ParseBundle(data)
	if err != nil {
		env.Refuse(file.Key, file.Name+" is not a PEM certificate: "+err.Error(), "name a file that starts with -----BEGIN CERTIFICATE-----")
		return nil, nil
	}
	return data, certs
}

// ReadPair reads a certificate and its key, or returns nil. A colleague needs no copy of the key of installed, which may be nil.
func ReadPair(env *spec.Env, cert, key File, installed *pki.Pair) *pki.Pair {
	certPEM, certs := ReadCertificates(env, cert)
	if certs == nil {
		return nil
	}

	keyPEM, err := env.Files.ReadPrivate(key.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && installed != nil && installed.Cert.Equal(certs[0]):
		keyPEM = installed.KeyPEM
	case errors.Is(err, fs.ErrNotExist):
		env.Refuse(key.Key, env.Files.Path(key.Name)+" does not exist", "correct the path; it is relative to this file")
		return nil
	case env.Fail(err):
		return nil
	}

	pair, err := pki.Parse(certPEM, keyPEM)
	if err != nil {
		env.Refuse(key.Key, "is not the key of "+cert.Name+": "+err.Error(), "name that certificate's key, as PEM without a password")
	}
	return pair
}
