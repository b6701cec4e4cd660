// Package files maps and replaces the files of indexes, for package gokern.
package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// A Mapping is the bytes of a file, aligned to 8. They last for as long as it is reachable.
type Mapping struct{ Bytes []byte }

// Map returns those of a file, which are only to be read. It holds no descriptor.
func Map(path string) (*Mapping, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return new(Mapping), err
	}
	return mapFile(file, int(info.Size()))
}

// Replace puts a new file at path, or else leaves the old one as it was.
func Replace(path string, bytes []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, missing := os.Stat(path)
	if missing == nil && !old.Mode().IsRegular() { // a rename would destroy a device or a pipe
		return &os.PathError{Op: "replace", Path: path, Err: errors.New("not a regular file")}
	}
	temporary := filepath.Join(filepath.Dir(path), ".gokern-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if missing == nil {
		err = file.Chmod(old.Mode())
	}
	if err == nil {
		_, err = file.Write(bytes)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
