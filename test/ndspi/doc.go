// Package ndspi tests the provider ndspi against all that ND2 allows a vendor. The
// conformance suite runs it over the DLL of cmd/ndprovider as that is; these tests
// hook that DLL's methods, to give it small limits, other timing and faults.
//
// They need Windows or Wine, and the DLL's path in ND_PROVIDER_DLL.
package ndspi
