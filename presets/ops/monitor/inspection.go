package monitor

import (
	"cmp"
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/health"
	"meshup/engine/lock"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets"
	"meshup/presets/outdated"
	"meshup/presets/spec"
)

// inspection is one look at the watches, which makes one picture.
type inspection struct {
	*Monitor
	Picture
	inventory *record.Inventory
	// read holds the evidence that this picture uses, which the next one may reuse.
	read map[string]problem.Problem
	// judged holds the objects that already have a row.
	judged map[string]bool
	// troubles are the objects' own, before those that share a cause are told as one.
	troubles []health.Finding
	// lacksWorkload holds the keys of the config blocks of which a workload was deleted.
	lacksWorkload map[string]bool
}

func (m *Monitor) inspect(ctx context.Context) *Picture {
	m.inspecting.Lock()
	defer m.inspecting.Unlock()
	in := &inspection{
		Monitor: m, Picture: Picture{Components: []Component{}}, inventory: &record.Inventory{},
		read: map[string]problem.Problem{}, judged: map[string]bool{}, lacksWorkload: map[string]bool{},
	}

	in.readRecords(ctx)
	for _, entry := range in.inventory.InOrder() {
		in.component(ctx, entry, true)
	}

	live := in.live()
	definition, proxies := presets.Observe(live)
	for _, entry := range in.unmanaged(proxies) {
		in.component(ctx, entry, false)
	}
	if proxies != nil {
		in.Mesh, in.MeshTitle = definition.Key, definition.Title
		in.mesh(ctx, live, proxies)
	}
	in.Partial = in.Partial || live.Behind
	in.askPresets()
	in.noteNewer()

	findings := slices.Concat(health.Causes(m.hub, in.troubles), in.Findings)
	in.Findings = slices.Concat(findings.Errors(), findings.Warnings()).Map(m.masker.Safe).Unique()
	in.attributeFindings()
	in.Healthy = in.Findings.Err() == nil
	in.Forbidden, in.StaleSince = m.hub.Gaps()
	m.evidence = in.read
	return &in.Picture
}

func (in *inspection) live() *spec.Live { return &spec.Live{Hub: in.hub, Inventory: in.inventory} }

func (in *inspection) line(s string) string { return text.Line(in.masker.Safe(s)) }

func (in *inspection) attributeFindings() {
	componentOf := map[string]string{}
	for _, trouble := range in.troubles {
		componentOf[trouble.Problem.Map(in.masker.Safe).Headline()] = trouble.Component
	}
	for _, finding := range in.Findings {
		name := cmp.Or(componentOf[finding.Headline()], finding.Object)
		if at := slices.IndexFunc(in.Components, func(c Component) bool { return c.Name == name }); at >= 0 {
			in.Components[at].Findings = append(in.Components[at].Findings, finding)
		}
	}
}

func (in *inspection) noteNewer() {
	for _, installed := range outdated.Installed(in.inventory) {
		if judged := installed.Judge(nil, in.cluster.Version, in.inventory); judged.Target != "" {
			in.Newer = append(in.Newer, judged)
		}
	}
}

// askPresets adds what each preset finds wrong.
func (in *inspection) askPresets() {
	for _, definition := range presets.All {
		// With a control plane deleted, every tag and label that names it dangles, and that is no news.
		isExplained := definition.Mesh != nil && in.lacksWorkload[definition.Key]
		if definition.Findings == nil || isExplained {
			continue
		}

		live := in.live()
		findings := definition.Findings(live)
		if !live.Behind && !live.Blind {
			in.Findings = append(in.Findings, findings...)
		}
		in.Partial = in.Partial || live.Behind
	}
}

func (in *inspection) readRecords(ctx context.Context) {
	live := in.live()
	stored := spec.WatchedOne[*corev1.ConfigMap](live, record.InventoryRef)
	lease := spec.WatchedOne[*coordinationv1.Lease](live, lock.Ref)
	in.Partial = live.Behind

	version := ""
	if stored != nil {
		version = stored.ResourceVersion
		in.readInventory(stored)
	}
	if lease != nil {
		version += "/" + lease.ResourceVersion
		in.Lock = lock.HolderOf(lease, in.cluster.Now())
	}
	if in.Lock != nil {
		in.Lock.Who, in.Lock.Doing = in.line(in.Lock.Who), in.line(in.Lock.Doing)
	}

	in.noteStep()
	in.learnKinds(ctx, version)
}

func (in *inspection) readInventory(stored *corev1.ConfigMap) {
	inventory, err := record.ParseInventory(stored)
	if err != nil {
		in.Findings = append(in.Findings, problem.From(err)...)
		return
	}
	in.inventory = inventory
}

func (in *inspection) noteStep() {
	step := in.inventory.Step
	if step == nil {
		return
	}
	in.Step = &Step{
		Title: in.line(step.Title()), Resume: in.line(step.Resume()),
		From: in.line(step.From), To: in.line(step.To), By: in.line(step.By), Started: step.Started,
		Command: spec.Command(in.line(step.Command)), Flags: spec.FlagsOf(step.Options),
	}
	for _, arg := range step.Args {
		in.Step.Args = append(in.Step.Args, in.line(arg))
	}
	if in.Lock == nil {
		in.Findings = append(in.Findings, problem.Problem{
			Warning: true, Object: step.Command, Cause: "was begun by " + step.By + " and is not finished, so other changes are refused",
			Next: "run `meshup " + step.Resume() + "`",
		})
	}
}

// learnKinds asks for the kinds that a run has brought since the monitor started, once for each version of the records.
func (in *inspection) learnKinds(ctx context.Context, version string) {
	isUnknown := func(subject health.Subject) bool {
		_, served := in.cluster.Kinds.AnyVersion(subject.GVK())
		return !served
	}
	hasUnknown := func(entry record.Entry) bool { return slices.ContainsFunc(entry.Subjects, isUnknown) }
	if in.discovered == version || !slices.ContainsFunc(in.inventory.Installed(), hasUnknown) {
		return
	}
	if err := in.cluster.DiscoverKinds(ctx); err == nil {
		in.discovered = version
	}
}
