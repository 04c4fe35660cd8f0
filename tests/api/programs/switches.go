// Goroutines that park at one place, under different callers, and move between threads.
package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var (
	sink  int64
	stop  int32
	group sync.WaitGroup
)

//go:noinline
func mark() { atomic.AddInt64(&sink, 1) }

//go:noinline
func markLeft() { atomic.AddInt64(&sink, 2) }

//go:noinline
func markRight() { atomic.AddInt64(&sink, 3) }

//go:noinline
func relay(in, out chan int, seen func()) {
	for i := 0; i < 20; i++ {
		value := <-in
		seen()
		out <- value + 1
	}
}

//go:noinline
func left(in, out chan int) {
	relay(in, out, markLeft)
	group.Done()
}

//go:noinline
func right(in, out chan int) {
	relay(in, out, markRight)
	group.Done()
}

//go:noinline
func deep(levels int) {
	var padding [64]int
	if padding[levels%64] = levels; levels == 0 {
		runtime.Gosched()
		mark()
		return
	}
	deep(levels - 1)
	atomic.AddInt64(&sink, int64(padding[0]))
}

//go:noinline
func markPreempted() { atomic.AddInt64(&sink, 4) }

//go:noinline
func busy() {
	for atomic.AddInt32(&stop, 0) == 0 {
	}
	markPreempted()
}

//go:noinline
func markRecovered() { atomic.AddInt64(&sink, 5) }

//go:noinline
func stumble() {
	defer func() { recover() }()
	panic("on purpose")
}

func survivor() {
	stumble()
	markRecovered()
	group.Done()
}

func spinner() {
	busy()
	group.Done()
}

func climber() {
	deep(200)
	group.Done()
}

func forgotten() { select {} }

func main() {
	ping, pong := make(chan int, 1), make(chan int, 1)
	group.Add(5)
	go forgotten()
	go left(ping, pong)
	go right(pong, ping)
	go climber()
	go survivor()
	go spinner()
	ping <- 0
	time.Sleep(time.Millisecond)
	runtime.GC() // which preempts the spinner
	atomic.StoreInt32(&stop, 1)
	group.Wait()
}
