// Package readme tests the Go snippets and the links in the README and the manual.
package readme
