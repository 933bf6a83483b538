// Package conformance holds ND2's contract as tests. They use the public API
// alone and run unchanged on every target of package fixture; where a transport
// forces a difference, they ask that package's table of traits.
//
//	go test ./test/conformance                              the software providers
//	test/guest/run test -run /^ibv ./test/conformance       Soft-RoCE and Soft-iWARP
//	ND_TEST_DEVICES=192.0.2.7 go test ./test/conformance    a card as well
//
// A comment that starts with "Microsoft:" names the test in
// github.com/microsoft/NetworkDirect whose scenario the test follows.
package conformance
