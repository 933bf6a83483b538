// Package readme tests the program and the links in the README and the manual.
package readme
