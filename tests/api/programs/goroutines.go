// Leaves goroutines parked, in a system call and running, then creates the file that it is given.
package main

import (
	"os"
	"syscall"
	"time"
)

var spins int

func receive(c chan int) { <-c }

//go:noinline
func nested(depth int, c chan int) {
	if depth == 0 {
		receive(c)
		return
	}
	nested(depth-1, c)
}

//go:noinline
func reader(fd int) { syscall.Read(fd, make([]byte, 1)) }

//go:noinline
func spinner() {
	for {
		spins++
	}
}

func main() {
	pipe := make([]int, 2)
	syscall.Pipe(pipe)
	go nested(3, make(chan int))
	go nested(5000, make(chan int))
	go reader(pipe[0])
	go spinner()
	go func() {}()
	time.Sleep(500 * time.Millisecond)
	os.WriteFile(os.Args[1], []byte("ready"), 0o644)
	select {}
}
