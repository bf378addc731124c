package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestRefusedCredentialsGetOneMoreTry(t *testing.T) {
	for refusals, passes := range map[int]bool{1: true, 2: false} {
		tries := 0
		err := Retry(t.Context(), func() error {
			tries++
			if tries <= refusals {
				return apierrors.NewUnauthorized("the token has expired")
			}
			return nil
		})
		assert.Equal(t, passes, err == nil)
		assert.Equal(t, 2, tries)
	}
}
