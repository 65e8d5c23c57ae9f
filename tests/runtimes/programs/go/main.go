// Repeats one kind of work in the main thread. Usage: subject WORK ROUNDS
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

func mix(value uint64) uint64 { return value*0x5851f42d4c957f2d + 1 }

//go:noinline
func spin(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = mix(value)
	}
	sink = value
}

//go:noinline
func heavy() { spin(3000) }

//go:noinline
func light() { spin(1000) }

//go:noinline
func descend(depth int, bottom func()) uint64 {
	var pad [32]uint64
	pad[depth%len(pad)] = sink
	if depth == 0 {
		bottom()
		return 0
	}
	return descend(depth-1, bottom) + pad[sink%32]
}

// Prints its callers as the runtime names them: the address, and then the function and the line.
//
//go:noinline
func printCallers() {
	addresses := make([]uintptr, 16)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(1, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		println(frame.PC, frame.Function, frame.File+":"+strconv.Itoa(frame.Line))
	}
}

func inner() { printCallers() }
func outer() { inner() }

var statistics runtime.MemStats
var garbage []*uint64

var works = map[string]func(){
	"main":        func() { heavy(); light() },
	"deep":        func() { descend(80, func() { spin(100000) }) },
	"clock":       func() { sink += uint64(time.Now().UnixNano()) },
	"systemstack": func() { runtime.ReadMemStats(&statistics) },
	"signal":      func() { syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG) },
	"yield":       runtime.Gosched,
	"sleep":       func() { syscall.Pause() },
	"callers":     func() { outer(); sink++ },
	"collect":     func() { garbage = make([]*uint64, 100000) },
	"grow": func() {
		done := make(chan uint64)
		go func() { done <- descend(2000, func() {}) }()
		<-done
	},
}

//go:noinline
func repeat(work func(), rounds int) {
	os.Stdout.WriteString("ready\n")
	for round := 0; round < rounds; round++ {
		work()
	}
}

func init() { runtime.LockOSThread() }

func main() {
	rounds, _ := strconv.Atoi(os.Args[2])
	repeat(works[os.Args[1]], rounds)
}
