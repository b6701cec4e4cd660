//go:build cgo

package cuda

import (
	"compress/gzip"
	"embed"
	"io"
)

// modules holds each kernel as PTX of its own, so that the driver compiles only what is launched.
//
//go:embed kernels/ptx
var modules embed.FS

func module(kernel string) ([]byte, error) {
	file, err := modules.Open("kernels/ptx/" + kernel + ".ptx.gz")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}
