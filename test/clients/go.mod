module github.com/netdirect-go/netdirect/test/clients

go 1.26.0

require (
	github.com/netdirect-go/netdirect v0.0.0
	github.com/redis/go-redis/v9 v9.24.1
	google.golang.org/grpc v1.86.0
)

require (
	github.com/Mellanox/rdmamap v1.2.0 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/vishvananda/netlink v1.3.1 // indirect
	github.com/vishvananda/netns v0.0.5 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/net v0.60.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.42.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/netdirect-go/netdirect => ../..
