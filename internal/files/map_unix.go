//go:build unix

package files

import (
	"os"
	"runtime"
	"syscall"
)

func mapFile(file *os.File, size int) (*Mapping, error) {
	bytes, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: file.Name(), Err: err}
	}
	m := &Mapping{bytes}
	runtime.AddCleanup(m, func(bytes []byte) { syscall.Munmap(bytes) }, bytes)
	return m, nil
}
