// Package transfer tests package transfer from outside: its promises on every provider, and its
// rails through proxies, between network namespaces and on devices.
package transfer
