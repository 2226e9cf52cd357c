//go:build !linux

package trace

import "os"

func reserveSpace(string) *os.File { return nil }

func pathOf(*os.File) (path string, known bool) { return "", false }

func syncData(file *os.File) error { return file.Sync() }
