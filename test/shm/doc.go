// Package shm tests what only the shm provider has: its format, its loans, its
// conduct toward a peer that is stopped or hostile, and its rules between processes.
package shm
