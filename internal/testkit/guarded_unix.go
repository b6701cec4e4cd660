//go:build unix

package testkit

import "golang.org/x/sys/unix"

func mapForbidden(bytes int) ([]byte, error) {
	return unix.Mmap(-1, 0, bytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func allowAccess(pages []byte) error { return unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE) }

func unmapPages(block []byte) error { return unix.Munmap(block) }
