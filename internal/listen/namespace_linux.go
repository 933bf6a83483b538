package listen

import "golang.org/x/sys/unix"

// ThreadsNamespace tells the network namespaces of threads apart. It is 0 without /proc.
func ThreadsNamespace() uint64 {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/thread-self/ns/net", &stat)
	return stat.Ino
}
