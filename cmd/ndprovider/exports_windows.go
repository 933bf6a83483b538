package main

import "C"

import (
	"unsafe"

	"github.com/netdirect-go/netdirect/cmd/ndprovider/internal/provider"
	"github.com/netdirect-go/netdirect/internal/ndabi"
)

// DllGetClassObject gives an IND2Provider, whatever the class.
//
//export DllGetClassObject
func DllGetClassObject(_, iid, object unsafe.Pointer) uint32 {
	return uint32(provider.GetClassObject((*ndabi.GUID)(iid), (*uintptr)(object)))
}

// DllCanUnloadNow always says no, since Go's threads cannot be stopped.
//
//export DllCanUnloadNow
func DllCanUnloadNow() uint32 {
	const sFalse = 1
	return sFalse
}

// DllRegisterServer is what regsvr32 calls.
//
//export DllRegisterServer
func DllRegisterServer() uint32 { return uint32(provider.Install()) }

// DllUnregisterServer is what regsvr32 /u calls.
//
//export DllUnregisterServer
func DllUnregisterServer() uint32 { return uint32(provider.Uninstall()) }
