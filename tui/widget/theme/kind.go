package theme

import (
	"strings"

	"meshup/engine/object"
)

var shortKinds = strings.NewReplacer(object.KindCRD, "CRD", "WebhookConfiguration", "Webhook", "PersistentVolumeClaim", "PVC")

// Kind shortens the kinds that would leave no room for an object's name.
func Kind(kind string) string { return shortKinds.Replace(kind) }
