// Package sealed keeps other modules from implementing an interface, which
// leaves it free to gain methods.
package sealed

// Interface is embedded by a sealed interface.
type Interface interface{ sealed() }

// Impl is embedded by each type that implements one.
type Impl struct{}

func (Impl) sealed() {}
