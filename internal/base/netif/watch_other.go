//go:build !linux

package netif

import "errors"

type subscription struct{}

func subscribe(Subject) (*subscription, error) { return nil, errors.ErrUnsupported }
func (*subscription) await() bool              { return false }
func (*subscription) Close() error             { return nil }
