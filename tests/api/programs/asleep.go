// A worker sends a result that nobody takes, beside a pool of idle ones.
package main

import "sync"

func idle(jobs chan int) {
	for range jobs { // idle
	}
}

func report(results chan int, group *sync.WaitGroup) {
	results <- 1 // send
	group.Done()
}

func main() {
	var group sync.WaitGroup
	jobs, results := make(chan int), make(chan int)
	group.Add(1)
	go report(results, &group)
	for i := 0; i < 4; i++ {
		go idle(jobs)
	}
	group.Wait() // join
}
