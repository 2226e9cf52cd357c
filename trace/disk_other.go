//go:build !linux

package trace

import "os"

func reserveSpace(string) *os.File { return nil }

func syncData(file *os.File) error { return file.Sync() }
