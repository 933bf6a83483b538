// Package verbs binds libibverbs and librdmacm, which it loads at run time.
//
// The structs in layout.go mirror the libraries' own, and a test compares them
// and every constant with the headers. A pointer to one that a library made is
// a pointer to C memory, valid until its Destroy method; keeping to that is the
// caller's job. Errors of calls are plain errnos.
//
// C sees Go memory only for the duration of a call, and registered memory,
// which the caller pins.
package verbs
