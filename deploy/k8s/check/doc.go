// Package check renders the manifests and checks them against the Kubernetes API types and the
// restricted Pod Security level. It is a module of its own, to keep k8s.io out of Rally's go.mod.
package check
