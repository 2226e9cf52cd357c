//go:build !linux

package llama

import "errors"

func rereadWeights(string) error { return errors.ErrUnsupported }
