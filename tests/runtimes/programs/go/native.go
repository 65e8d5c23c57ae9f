// The work that goes through C, in builds with cgo.
package main

// #include "native.h"
import "C"

//go:noinline
func heavyInC() { C.heavy_in_c() }

//go:noinline
func lightInC() { C.light_in_c() }

//export calledFromC
func calledFromC() { heavy(); light() }

func init() {
	works["cgo"] = func() { heavyInC(); lightInC() }
	works["cgo_sleep"] = func() { C.sleep_in_c() }
	works["callback"] = func() { C.call_back() }
}
