// Package shm tests what only the shm provider has: its format, its loans, and
// its conduct toward a peer that is stopped or hostile.
package shm
