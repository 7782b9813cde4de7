package peer

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAConnectionHasThreeSecondsToProveTheKey(t *testing.T) {
	n := start(t, 1, DefaultSettings(), oldKey)
	synctest.Test(t, func(t *testing.T) {
		socket, silent := net.Pipe()
		defer silent.Close()
		began := time.Now()
		if _, err := n.greet(t.Context(), socket, 0); err == nil || time.Since(began) != 3*time.Second {
			t.Errorf("after %v the error is %v", time.Since(began), err)
		}
	})
}

// The manual's example config, which is held to the other defaults, cannot spell this one.
func TestByDefaultABatchLastsASixtiethOfASecond(t *testing.T) {
	if every := DefaultSettings().BatchEvery; every != time.Second/60 {
		t.Errorf("it lasts %v", every)
	}
}
