// Tests that outlast their time limit, after one that passes and leaves a goroutine behind.
package late

import (
	"sync/atomic"
	"testing"
)

var done int32

func TestLeaks(t *testing.T) {
	go func() {
		<-make(chan int) // leak
	}()
}

func TestWaits(t *testing.T) {
	t.Run("inner", func(t *testing.T) { // join
		<-make(chan int) // receive
	})
}

func TestSpins(t *testing.T) {
	for atomic.AddInt32(&done, 0) == 0 { // spin
	}
}
