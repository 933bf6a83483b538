package main

/*
#include <windows.h>

// Programs free the library when they are done with it, while Go's threads still
// run its code. Go's own init functions would be too late: they run on one of those.
__attribute__((constructor)) static void pin(void) {
	HMODULE module;
	GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)pin, &module);
}
*/
import "C"
