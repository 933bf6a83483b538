// Package clients runs widely used clients and servers over ndnet. It is a module of its own,
// so that the SDK does not depend on them.
package clients
