//go:build !unix

package fileio

import "os"

func giveToFolderOwner(*os.File) {}
