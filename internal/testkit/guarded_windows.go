package testkit

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapForbidden(bytes int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes), nil
}

func allowAccess(pages []byte) error {
	_, err := windows.VirtualAlloc(uintptr(Pointer(pages)), uintptr(len(pages)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func unmapPages(block []byte) error {
	return windows.VirtualFree(uintptr(Pointer(block)), 0, windows.MEM_RELEASE)
}
