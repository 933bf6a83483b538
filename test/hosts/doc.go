// Package hosts tests adapters, listeners and connectors on hosts as they really are:
// with many and changing addresses, sandboxes, user namespaces, crowds of clients,
// and outages. Most tests make a network namespace of their own.
package hosts
