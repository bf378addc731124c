package wizard

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/impact"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/textview"
)

// settle keeps the charts from being rendered for answers that the user is only passing through.
const settle = 300 * time.Millisecond

// price is what the stack will cost, going by its rendered charts.
type price struct {
	// config is the text of the one that is being rendered, or was last.
	config  string
	pending bool
	stop    context.CancelFunc
	bill    bill
	err     error
}

type bill struct {
	items         []item
	total         impact.Cost
	loadBalancers int
}

type item struct {
	name string
	impact.Cost
}

func (p *price) cancel() {
	if p.pending {
		p.stop()
		p.pending, p.config = false, ""
	}
}

// reprice renders the config in the background, if it has changed. Until that ends, the last figures stay.
func (s *Screen) reprice() tea.Cmd {
	cfg, cluster := s.interview.Config(), s.clusterHeader()
	isShown := s.reviewed == nil && s.survey.answered() && !s.interview.Imports()
	if !isShown || string(cfg.Doc.Bytes()) == s.price.config {
		return nil
	}
	s.price.cancel()
	ctx, stop := context.WithCancel(s.env.Context)
	s.price.config, s.price.pending, s.price.stop = string(cfg.Doc.Bytes()), true, stop

	render := func(ctx context.Context) (bill, error) {
		select {
		case <-ctx.Done():
			return bill{}, ctx.Err()
		case <-time.After(settle):
		}
		rendered, err := s.env.Session.Render(ctx, cfg, cluster.Kubernetes)
		if err != nil {
			return bill{}, err
		}
		return billOf(rendered, cluster.Nodes), nil
	}
	return nav.Fetch(ctx, render, func(b bill, err error) tea.Cmd {
		stop()
		s.price.pending, s.price.bill, s.price.err = false, b, err
		return nil
	})
}

func billOf(rendered *plan.Plan, nodes int) (b bill) {
	for _, step := range rendered.Steps {
		objects := step.Rendered()
		cost := impact.CostOf(objects, nodes)
		b.items, b.total = append(b.items, item{step.Name, cost}), b.total.Plus(cost, 1)
		for _, o := range objects {
			if impact.Exposure(o) == impact.LoadBalancer {
				b.loadBalancers++
			}
		}
	}
	return b
}

func (p *price) totals() (lines textview.Text) {
	if p.err != nil {
		return textview.Lines(textview.Dim, "Its cost is not known: "+problem.From(p.err)[0].Headline())
	}
	if len(p.bill.items) == 0 {
		return nil
	}
	lines.Say(textview.Strong, "%s, %s", text.Count(len(p.bill.items), "component"), text.Count(int(p.bill.total.Pods), "pod"))
	lines.Say(textview.Strong, "%s", p.bill.total.Requests())
	if p.bill.loadBalancers > 0 {
		lines.Say(textview.Strong, "%s", text.Count(p.bill.loadBalancers, "load balancer"))
	}
	return lines
}

func (p *price) itemised() (lines textview.Text) {
	for _, i := range p.bill.items {
		switch {
		case i.Pods == 0:
		case i.MilliCPU+i.MemoryBytes == 0:
			lines.Field(i.name, "none set")
		default:
			lines.Field(i.name, i.Requests())
		}
	}
	if len(lines) > 0 {
		lines.Say(textview.Dim, "Sidecars and operators' pods are not counted.")
	}
	return lines
}
