package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/once"
	"meshup/engine/problem"
)

// maxHistory is the Helm command's default.
const maxHistory = 10

const parallelLoads = 8

// Head is what a revision's labels say, without its megabyte of content.
type Head struct {
	Name, Namespace string
	Revision        int
	Status          Status

	resourceVersion string
}

// Store reads and writes revisions in Helm's own Secrets.
type Store struct {
	cluster *kube.Cluster
	loads   once.Map[Head, *Release]
}

// NewStore returns the store of a cluster.
func NewStore(cluster *kube.Cluster) *Store { return &Store{cluster: cluster} }

// History lists a release's revisions, oldest first. With no name it lists
// those of every release, and with no namespace those in every namespace.
func (s *Store) History(ctx context.Context, namespace, name string) ([]Head, error) {
	selector := labels.Set{"owner": "helm"}
	if name != "" {
		selector["name"] = name
	}
	var list *metav1.PartialObjectMetadataList
	err := kube.Retry(ctx, func() (err error) {
		list, err = s.cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).
			List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		return err
	})
	if err != nil {
		return nil, kube.Explain("list", "Helm's release records", err)
	}

	var heads []Head
	for _, secret := range list.Items {
		if revision, err := strconv.Atoi(secret.Labels["version"]); err == nil {
			heads = append(heads, Head{secret.Labels["name"], secret.Namespace, revision, Status(secret.Labels["status"]), secret.ResourceVersion})
		}
	}

	slices.SortFunc(heads, func(a, b Head) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), a.Revision-b.Revision)
	})
	return heads, nil
}

// Latest returns a release's newest revision, or nil if it is not installed.
func (s *Store) Latest(ctx context.Context, namespace, name string) (*Release, error) {
	heads, err := s.History(ctx, namespace, name)
	if err != nil || len(heads) == 0 || heads[len(heads)-1].Status == Uninstalled {
		return nil, err
	}
	return s.Load(ctx, heads[len(heads)-1])
}

// LastGood returns a release's newest revision that succeeded, or nil.
func (s *Store) LastGood(ctx context.Context, namespace, name string) (*Release, error) {
	heads, err := s.History(ctx, namespace, name)
	for _, head := range slices.Backward(heads) {
		switch head.Status {
		case Deployed, Superseded:
			return s.Load(ctx, head)
		case Uninstalled, Uninstalling:
			return nil, nil
		}
	}
	return nil, err
}

// All returns every release in the cluster, each at its last good revision or else its latest.
func (s *Store) All(ctx context.Context) ([]*Release, error) {
	heads, err := s.History(ctx, "", "")
	if err != nil {
		return nil, err
	}
	var chosen []Head
	for _, head := range heads {
		last := len(chosen) - 1
		switch {
		case last < 0 || chosen[last].Name != head.Name || chosen[last].Namespace != head.Namespace:
			chosen = append(chosen, head)
		case head.Status.Good() || head.Status == Uninstalled || !chosen[last].Status.Good():
			chosen[last] = head
		}
	}

	chosen = slices.DeleteFunc(chosen, func(head Head) bool { return head.Status == Uninstalled })
	releases := make([]*Release, len(chosen))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLoads)
	for i, head := range chosen {
		group.Go(func() (err error) {
			releases[i], err = s.Load(ctx, head)
			return err
		})
	}
	return releases, group.Wait()
}

// Load reads a revision whole, once for all who ask.
func (s *Store) Load(ctx context.Context, head Head) (*Release, error) {
	loaded, err := s.loads.Get(head, func() (*Release, error) { return s.read(ctx, head) })
	if err != nil {
		s.loads.Forget(head)
	}
	return loaded, err
}

func (s *Store) read(ctx context.Context, head Head) (*Release, error) {
	ref := object.Secret(head.Namespace, secretName(head.Name, head.Revision))
	var secret *corev1.Secret
	err := kube.Retry(ctx, func() (err error) {
		secret, err = s.cluster.Typed.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err
	})
	if err != nil {
		return nil, kube.Explain("read", ref.String(), err)
	}

	stored, err := decode(secret.Data[releaseKey])
	if err != nil {
		return nil, problem.Problem{
			Object: ref.String(), Cause: "is a damaged record of a Helm release: " + err.Error(),
			Next: "restore it from a backup; or delete it, and the revision before it counts as the latest",
		}
	}
	stored.Labels = customLabels(secret.Labels)
	return &Release{stored: stored, storedIn: head.Namespace}, nil
}

// Create stores a new revision. It fails if another writer took that number.
func (s *Store) Create(ctx context.Context, r *Release) error {
	content, err := encode(r.stored)
	if err != nil {
		return err
	}
	attempts := 0
	err = kube.Retry(ctx, func() error {
		attempts++
		return s.driver(ctx, r.Namespace(), content).Create(secretName(r.Name(), r.Revision()), heading(r.stored))
	})
	if !errors.Is(err, driver.ErrReleaseExists) {
		return kube.Explain("store", r.String(), err)
	}
	// An attempt whose answer was lost may have got through.
	if latest, _ := s.Latest(ctx, r.Namespace(), r.Name()); attempts > 1 && latest != nil && latest.Started().Equal(r.Started()) {
		return nil
	}
	return problem.Problem{Object: r.String(), Cause: "another program wrote this revision first", Next: "let it finish, then run the same command again"}
}

// Update stores a revision's new status.
func (s *Store) Update(ctx context.Context, r *Release) error {
	content, err := encode(r.stored)
	if err != nil {
		return err
	}
	return kube.Explain("store", r.String(), kube.Retry(ctx, func() error {
		return s.driver(ctx, r.Namespace(), content).Update(secretName(r.Name(), r.Revision()), heading(r.stored))
	}))
}

// Forget deletes revisions, in order.
func (s *Store) Forget(ctx context.Context, heads []Head) error {
	for _, head := range heads {
		if err := s.cluster.Delete(ctx, object.Secret(head.Namespace, secretName(head.Name, head.Revision))); err != nil {
			return err
		}
	}
	return nil
}

// Excess returns the oldest revisions of history, to forget when one more is stored. lastGood, which may be nil, is never among them.
func Excess(history []Head, lastGood *Release) []Head {
	count := max(0, len(history)+1-maxHistory)
	others := slices.DeleteFunc(slices.Clone(history), func(head Head) bool { return lastGood != nil && head.Revision == lastGood.Revision() })
	return others[:count]
}

func (r *Release) String() string {
	return fmt.Sprintf("release %s/%s revision %d", r.Namespace(), r.Name(), r.Revision())
}

func secretName(release string, revision int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision)
}

func (s *Store) driver(ctx context.Context, namespace string, content []byte) *driver.Secrets {
	return driver.NewSecrets(boundSecrets{s.cluster.Typed.CoreV1().Secrets(namespace), ctx, content})
}

// boundSecrets gives Helm's driver the context that it has no parameter for, and puts the encoded revision in what it writes.
type boundSecrets struct {
	typedcorev1.SecretInterface
	ctx     context.Context
	content []byte
}

func (b boundSecrets) Create(_ context.Context, s *corev1.Secret, o metav1.CreateOptions) (*corev1.Secret, error) {
	s.Data[releaseKey] = b.content
	return b.SecretInterface.Create(b.ctx, s, o)
}

func (b boundSecrets) Update(_ context.Context, s *corev1.Secret, o metav1.UpdateOptions) (*corev1.Secret, error) {
	s.Data[releaseKey] = b.content
	return b.SecretInterface.Update(b.ctx, s, o)
}
