// The collector has to preempt a loop by a signal, and a fault becomes a panic.
package main

import (
	"fmt"
	"os/exec"
	"runtime"
)

func main() {
	started := make(chan bool)
	go func() {
		close(started)
		for {
		}
	}()
	<-started
	runtime.GC()
	output, _ := exec.Command("echo", "child").Output()
	fmt.Print(string(output))
	defer func() { fmt.Println(recover()) }()
	var nowhere *int
	*nowhere = 1
}
