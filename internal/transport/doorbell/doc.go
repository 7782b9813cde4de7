// Package doorbell wakes a reader whose sockets Go's netpoller does not watch. It is for Linux.
package doorbell
