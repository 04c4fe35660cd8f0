// Goroutines that take turns, grow their stacks and meet the collector. The argument decides one
// branch, after many switches.
package main

import (
	"os"
	"runtime"
)

type node struct{ next *node }

var kept *node

//go:noinline
func descend(depth int) int {
	kept = &node{kept}
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func produce(out chan<- int, done chan<- bool) {
	for i := 0; i < 20; i++ {
		out <- descend(i * 20)
	}
	close(out)
	done <- true
}

func consume(in <-chan int, limit int, done chan<- bool) {
	for value := range in {
		if value > limit { // fork
			runtime.Gosched()
		}
	}
	done <- true
}

func main() {
	values, done := make(chan int), make(chan bool, 2)
	go produce(values, done)
	go consume(values, 90*len(os.Args[1]), done)
	runtime.GC()
	<-done
	<-done
	runtime.Gosched()
}
