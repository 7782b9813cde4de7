// Package e2e tests Rally from outside, as real processes on a real etcd.
package e2e
