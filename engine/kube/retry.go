package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// RetryBound outlasts an API server's restart.
const RetryBound = 45 * time.Second

// AdmissionUptake is how long API servers may take to admit by a webhook or a namespace label that was just written.
const AdmissionUptake = 5 * time.Second

// Retry runs attempt until it succeeds, fails for a reason that will not pass,
// or has failed for RetryBound. attempt must be safe to repeat.
func Retry(ctx context.Context, attempt func() error) error {
	return RetryWhile(ctx, RetryBound, Passing, attempt)
}

// retryRefusals repeats only what a live server asked to have repeated, so that a
// cluster that is not there is reported at once.
func retryRefusals(ctx context.Context, attempt func() error) error {
	return RetryWhile(ctx, connectTimeout/2, busy, attempt)
}

// RetryWhile repeats attempt, for at most bound, while its error satisfies again.
// Refused credentials get one more try, since the refusal is what makes client-go ask its plugin for new ones.
func RetryWhile(ctx context.Context, bound time.Duration, again func(error) bool, attempt func() error) error {
	pace := &backoff.ExponentialBackOff{
		InitialInterval: 40 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 1.6, MaxInterval: time.Second,
	}
	wasUnauthorized := false

	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(context.Cause(ctx))
		}
		err := attempt()
		mayBeRenewed := apierrors.IsUnauthorized(err) && !wasUnauthorized
		wasUnauthorized = apierrors.IsUnauthorized(err)
		if err != nil && !mayBeRenewed && !again(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(bound))
	if permanent, ok := errors.AsType[*backoff.PermanentError](err); ok {
		return permanent.Err
	}
	return err
}

// Passing reports whether err is likely to go away unaided.
func Passing(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return busy(err) || apierrors.IsConflict(err) || network || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || strings.Contains(err.Error(), "stream error")
}

func busy(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// WebhookDown reports whether the API server refused a write because it could
// not get an answer from an admission or conversion webhook.
func WebhookDown(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "conversion webhook"))
}
