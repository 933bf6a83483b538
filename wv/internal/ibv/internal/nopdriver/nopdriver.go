//go:build linux && cgo

// Package nopdriver has a C function that does nothing, for benchmarks. It is a
// package because test files cannot use cgo.
package nopdriver

/*
#include <stdint.h>

__attribute__((noinline)) static int nd_nothing(uintptr_t a, uintptr_t b, uintptr_t c) {
	__asm__ volatile("");
	return 0;
}

static uintptr_t nd_nothing_address(void) { return (uintptr_t)nd_nothing; }
*/
import "C"

// Call is a bare cgo call.
func Call() { C.nd_nothing(0, 0, 0) }

// Address returns the function's address.
func Address() uintptr { return uintptr(C.nd_nothing_address()) }
