//go:build !linux

package inference

import "errors"

func evict(string) error { return errors.ErrUnsupported }
