// Package ndprovider tests what a C++ program sees of the provider DLL and wv/internal/ndspi
// does not: COM's rules, bad pointers, and each way to learn that a call has ended.
// It loads the DLL that ND_PROVIDER_DLL names, which test/wine/run builds.
package ndprovider
