package helm

import "fmt"

// RecordsForKubectl names the Secrets that hold the release's history, as arguments of kubectl.
func (r *Release) RecordsForKubectl() string {
	return fmt.Sprintf("secret -n %s -l owner=helm,name=%s", r.StoredIn(), r.Name())
}

// MoveCommands bring the records of a release that is stored elsewhere into its own namespace.
func (r *Release) MoveCommands() []string {
	records := r.RecordsForKubectl()
	return []string{
		fmt.Sprintf("kubectl get %s -o json | jq '.items[].metadata |= {name, labels}' | kubectl create -n %s -f -", records, r.Namespace()),
		"kubectl delete " + records,
	}
}
