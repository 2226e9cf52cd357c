//go:build !linux

package serialport

import "errors"

// OpenPort fails: tarm/serial builds without cgo only on Linux.
func OpenPort(Settings) (Port, error) { return nil, errors.New("serial meters need Linux") }
