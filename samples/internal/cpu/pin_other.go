//go:build !linux && !windows

package cpu

import "errors"

func (Set) pin() error { return errors.ErrUnsupported }
