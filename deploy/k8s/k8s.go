// Package k8s has Rally's Kubernetes manifests, for `rally new`.
package k8s

import "embed"

// Files are what a studio's overlay builds on.
//
//go:embed base components image overlays/load-balancer
var Files embed.FS
