//go:build !unix

package files

import (
	"io"
	"os"
	"unsafe"
)

// mapFile reads the file, since Windows would not let one that is mapped be replaced.
func mapFile(file *os.File, size int) (*Mapping, error) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&make([]uint64, size/8+1)[0])), size)
	_, err := io.ReadFull(file, bytes)
	return &Mapping{bytes}, err
}
