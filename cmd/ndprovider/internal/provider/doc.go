// Package provider implements ND2's COM interfaces over the SDK's public API. It
// uses no cgo: its method tables come from windows.NewCallback.
//
// Each method is named as in ND2 and takes ND2's arguments. The program's buffers,
// contexts and objects arrive as uintptr, since they may hold any bits, and Go's
// collector must not take those for pointers.
package provider
