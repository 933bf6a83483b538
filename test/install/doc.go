// Package install tests that the module can be fetched and used from outside
// its checkout. It needs git, and no network.
package install
