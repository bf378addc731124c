package main

import "time"

// tour is one run of meshup.
type tour struct {
	name string
	args []string
	walk func(*camera)
}

var tours = []tour{
	{"install", []string{"sandbox", "--pod-start", "3s"}, install},
	{"upgrade", []string{"sandbox", "--scene", "upgrade"}, upgrade},
}

func install(c *camera) {
	c.await("No mesh or add-on", "load balancer")
	c.inspect("wizard-start")
	c.keys("5 shop,payments enter down enter down space down down space")
	c.await("[x] Kiali", "prometheus  ")
	c.publish("wizard")
	c.keys("7")
	c.inspect("wizard-settings")
	c.keys("/ logs enter enter")
	c.inspect("wizard-setting")

	c.keys("esc ctrl+s")
	c.await("Plan:", " free")
	c.inspect("preview")
	c.keys("/ istiod enter esc left")
	c.await("[Diff]", "ServiceAccount")
	c.inspect("preview-diff")

	c.keys("a")
	c.await("Applying", "✓ istiod", " info ")
	c.publish("rollout")
	c.await("Done: apply")
	c.inspect("rollout-done")

	c.keys("m")
	c.await("Healthy")
	c.inspect("monitor-addons")
	c.keys(":")
	c.inspect("actions")
	c.keys("esc ?")
	c.inspect("help")
	c.keys("esc H")
	c.await("newest first")
	c.inspect("history")
}

func upgrade(c *camera) {
	c.await("What now", "staging")
	c.keys("m")
	c.await("Healthy")
	c.keys("t tab down down")
	c.await("/s,")
	c.publish("monitor")
	c.keys("l")
	time.Sleep(time.Second)
	c.inspect("monitor-logs")

	c.keys("c")
	time.Sleep(3 * time.Second) // for the sparklines
	c.inspect("canary-start")
	c.keys("A")
	c.await("Plan:")
	c.inspect("canary-plan")
	c.keys("y")
	c.await("judging")
	c.inspect("canary-judging")
	c.await("Caught", "Logs of shop/deploy/checkout", " info ")
	c.publish("canary")
	c.await("Everything is back")
	c.inspect("canary-back")
}
