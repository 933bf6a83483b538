// Package samples tests the sample programs as a user runs them: as processes,
// on the software providers and on every device in ND_TEST_DEVICES.
package samples
