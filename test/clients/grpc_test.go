package clients

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
)

type echoService struct {
	pb.UnimplementedTestServiceServer
}

func (echoService) UnaryCall(_ context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: request.GetPayload()}, nil
}

func (echoService) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: request.GetPayload()})
		}
		if err != nil {
			return err
		}
	}
}

func TestGRPC(t *testing.T) {
	eachServer(t, func(t *testing.T, ctx context.Context, r *route, l net.Listener, address string) {
		server := grpc.NewServer()
		pb.RegisterTestServiceServer(server, echoService{})
		go server.Serve(l) //nolint:errcheck // it ends with Stop
		defer server.Stop()
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return r.dialer.DialContext(ctx, "tcp", address)
			}))
		must(t, err)
		defer conn.Close()
		client := pb.NewTestServiceClient(conn)

		eachSizeAtOnce(t, func(data []byte) error {
			response, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: data}})
			if err == nil && !bytes.Equal(response.GetPayload().GetBody(), data) {
				return errChanged
			}
			return err
		})

		stream, err := client.FullDuplexCall(ctx)
		must(t, err)
		for size := range 100 {
			must(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: noise(size * size)}}))
			response, err := stream.Recv()
			if must(t, err); !bytes.Equal(response.GetPayload().GetBody(), noise(size*size)) {
				t.Fatal(errChanged)
			}
		}
		server.Stop()
		if _, err := stream.Recv(); status.Code(err) != codes.Unavailable {
			t.Errorf("after the server has stopped, the stream has %v", err)
		}
	})
}
