package testenv

import (
	"testing"
	"time"
)

// Takes fails the test unless work lasts exactly want. It is for the fake clock of
// testing/synctest, since no test may depend on the real one.
func Takes(t testing.TB, want time.Duration, work func()) {
	t.Helper()
	began := time.Now()
	work()
	if took := time.Since(began); took != want {
		t.Fatalf("it took %v, want %v", took, want)
	}
}
