package nodes

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/client-go/tools/cache"
)

// timestampLayout is RFC 3339 with all nine digits, as a kubelet writes it.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

// Log returns a container's current log, or that of its previous run.
func (k *Kubelet) Log(namespace, pod, name string, previous bool) (*Log, error) {
	state := k.state(cache.NewObjectName(namespace, pod))
	if state == nil {
		return nil, fmt.Errorf("container %q in pod %q is not available", name, pod)
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	c := state.containers[name]
	switch {
	case c == nil:
		return nil, fmt.Errorf("container %q is not valid for pod %q", name, pod)
	case previous && c.previousLog == nil:
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", name, pod)
	case previous:
		return c.previousLog, nil
	case c.log == nil:
		return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", name, pod, c.state.Waiting.Reason)
	default:
		return c.log, nil
	}
}

// Handler serves the kubelet's log endpoint.
func (k *Kubelet) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	return mux
}

func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	log, err := k.Log(r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container"), query.Get("previous") == "true")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	w.Header().Set("Content-Type", "text/plain")
	since, timestamps := sinceOf(query), query.Get("timestamps") == "true"
	lines, next, more := log.read(0)
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}

	budget, err := strconv.Atoi(query.Get("limitBytes"))
	if err != nil {
		budget = math.MaxInt
	}
	for {
		var chunk []byte
		for _, line := range lines {
			if line.at.Before(since) {
				continue
			}
			if timestamps {
				chunk = append(line.at.UTC().AppendFormat(chunk, timestampLayout), ' ')
			}
			chunk = append(append(chunk, line.text...), '\n')
		}
		written, err := w.Write(chunk[:min(len(chunk), budget)])
		budget -= written
		if err != nil || budget == 0 || more == nil || query.Get("follow") != "true" || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-more:
			lines, next, more = log.read(next)
		}
	}
}

// sinceOf reads options that the API server has already validated.
func sinceOf(query url.Values) time.Time {
	if ago, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		return time.Now().Add(-time.Duration(ago) * time.Second)
	}
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	return since
}
