//go:build !linux

package vcio

import "errors"

func (*Firmware) exchange() error { return errors.ErrUnsupported }
