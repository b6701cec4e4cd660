//go:build !amd64 && !arm64

package simd

func hostSets(portable *Set) []*Set { return []*Set{portable} }

func hostCaches() (sizes [4]int) { return sizes }
