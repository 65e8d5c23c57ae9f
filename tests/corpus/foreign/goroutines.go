// Go preempts goroutines with SIGURG, on stacks of a few KiB. Usage: goroutines CASE GATE_FILE
package main

// __attribute__((noinline)) void corpus_work(void) { for (int i = 0; i < 2000000; ++i) __asm__ volatile(""); }
import "C"

import (
	"os"
	"os/exec"
	"runtime"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	gate, err := os.OpenFile(os.Args[2], os.O_RDWR, 0)
	check(err)
	go func() {
		for { // Only a signal can take this off its thread, and each collection needs that.
		}
	}()
	stage := []byte{0}
	for turns := 0; turns < 8; {
		for i := 0; i < 10; i++ {
			C.corpus_work()
		}
		runtime.GC()
		_, err = gate.ReadAt(stage, 0)
		check(err)
		if stage[0] == 'g' {
			turns++
		} else if stage[0] != 'r' {
			_, err = gate.WriteAt([]byte("r"), 0)
			check(err)
		}
	}
	check(exec.Command("true").Run())
	_, err = gate.WriteAt([]byte("d"), 0)
	check(err)
}
