// Package bench holds Rally's benchmarks, one command a folder. It is a module of its own, so that
// the transports that Rally is compared with stay out of Rally's dependencies.
package bench
