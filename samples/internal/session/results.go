package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// ErrEnded means that requests were canceled because the connection had ended.
var ErrEnded = errors.New("the connection ended early")

// Wait returns one or more successful results, which are valid until the next
// call. Once all results before a failed one are returned, it returns an error.
func (s *Session) Wait(ctx context.Context) ([]nd.Result, error) {
	return s.wait(ctx, s.results[:])
}

// Await returns the next result of one type, and drops others that precede it.
func (s *Session) Await(ctx context.Context, want nd.RequestType) (*nd.Result, error) {
	for {
		results, err := s.wait(ctx, s.results[:1])
		if err != nil {
			return nil, err
		}
		if results[0].RequestType == want {
			return &results[0], nil
		}
	}
}

// SayGoodbye sends the empty message with which a client ends its run.
func (s *Session) SayGoodbye(ctx context.Context) error {
	if err := s.QP.Send(nil, nil, 0); err != nil {
		return err
	}
	_, _ = s.Await(ctx, nd.RequestTypeSend) // the server is free to leave before this completes
	return nil
}

func (s *Session) wait(ctx context.Context, results []nd.Result) ([]nd.Result, error) {
	for s.failure == nil {
		n := s.cq.GetResults(results)
		for i := range results[:n] {
			if results[i].Status != nd.Success {
				s.failure, n = s.explain(&results[i]), i
				break
			}
		}
		if n > 0 {
			return results[:n], nil
		}
		// A result that arrives between GetResults and Notify completes the Notify.
		if s.config.Blocking && s.failure == nil {
			s.failure = s.cq.Notify(ctx, nd.NotifyAny)
		}
	}
	return nil, s.failure
}

func (s *Session) explain(failed *nd.Result) error {
	cause := s.QP.Err()
	if cause == nil {
		cause = failed.Status
	}
	if failed.Status == nd.Canceled {
		return fmt.Errorf("%w: %w", ErrEnded, cause)
	}
	return fmt.Errorf("%v failed with %w: %w", failed.RequestType, failed.Status, cause)
}
