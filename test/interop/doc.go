// Package interop tests the providers against the kernel's RDMA stack and
// rdma-core's programs. The tests named TestHost run outside the guest, and have
// the test in agent_test.go start programs inside it:
//
//	test/guest/run test -skip ^TestHost -host ^TestHost ./test/interop
package interop
