// Package ndabi describes the binary interface between a Windows program and an
// ND2 provider: structures, interface IDs, method tables, socket addresses, and
// a provider's entry in Winsock's catalogue. The DLL in cmd/ndprovider
// implements it and wv/internal/ndspi calls it, so what holds for one holds for both.
//
// An object is a pointer to a pointer to its method table. Each method takes the
// object first, and most return an nd.Status. An argument or result narrower
// than a register leaves the other bits undefined. The statuses, flags, tokens
// and request types of package nd have the values that ND2 gives them.
package ndabi
