// Echo sends a stream over ndnet in pieces of random sizes, and checks what
// comes back. Each end closes its direction alone, and must see the other do so.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"

	"github.com/netdirect-go/netdirect/ndnet"
)

// trailer is what the server writes after it has seen the client's CloseWrite.
const trailer = "the end"

func main() {
	provider := flag.String("provider", "", "iwarp or shm")
	isServer := flag.Bool("s", false, "be the server")
	flag.Bool("c", true, "be the client")
	flag.Parse()
	if *isServer {
		serve(*provider, flag.Arg(0))
	} else {
		dial(*provider, flag.Arg(0))
	}
}

func serve(provider, address string) {
	listener, err := (&ndnet.ListenConfig{Provider: provider}).Listen(context.Background(), "tcp", address)
	must(err)
	fmt.Println("Listening on", listener.Addr())
	conn, err := listener.Accept()
	must(err)
	random, buffer := rand.New(rand.NewPCG(1, 1)), make([]byte, maxPiece)
	for {
		n, err := conn.Read(buffer[:pieceSize(random)])
		write(conn, buffer[:n])
		if err == io.EOF {
			break
		}
		must(err)
	}
	write(conn, []byte(trailer))
	closeWrite(conn)
	must(conn.Close())
}

func dial(provider, address string) {
	conn, err := (&ndnet.Dialer{Provider: provider}).DialContext(context.Background(), "tcp", address)
	must(err)
	stream := make([]byte, 24<<20+3)
	rand.NewChaCha8([32]byte{}).Read(stream)
	written := make(chan struct{})
	go func() {
		defer close(written)
		random := rand.New(rand.NewPCG(2, 2))
		for rest := stream; len(rest) > 0; {
			n := min(len(rest), pieceSize(random))
			write(conn, rest[:n])
			rest = rest[n:]
		}
		closeWrite(conn)
	}()
	echo, err := io.ReadAll(conn)
	must(err)
	<-written
	if !bytes.Equal(echo, append(stream, trailer...)) {
		log.Fatalf("the %d bytes that came back differ from the %d that were sent and the trailer", len(echo), len(stream))
	}
	must(conn.Close())
}

const maxPieceBits, maxPiece = 20, 1 << maxPieceBits

// pieceSize makes every order of magnitude equally likely.
func pieceSize(random *rand.Rand) int { return 1 + random.IntN(1<<random.IntN(maxPieceBits+1)) }

func write(conn net.Conn, data []byte) {
	_, err := conn.Write(data)
	must(err)
}

func closeWrite(conn net.Conn) { must(conn.(interface{ CloseWrite() error }).CloseWrite()) }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
