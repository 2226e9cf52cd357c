//go:build !unix

package atomicfile

import "os"

func giveToFolderOwner(*os.File) {}
