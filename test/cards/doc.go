// Package cards runs the vendors' own libraries from rdma-core over a stand-in
// for the kernel, whose source is in testdata/kernel. Their sizing, posting and
// error paths run, but no data moves, and the cards' figures are made up.
//
// The tests need cgo, a C compiler and user namespaces, and are left out of a
// build with the race detector, for time. They use the system's rdma-core, and
// also the one that is installed under the prefix in ND_TEST_RDMA_CORE.
// Microsoft's MANA needs that to be newer than Debian 12's.
//
// The script check, beside the tests, is for a real card.
package cards
