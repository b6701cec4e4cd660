// Package entry holds gokern_start, which the build makes the library's entry point on
// Unix (the linker's -E). It passes package startup's vector to the runtime's own.
//
// It is a package of its own because one that uses cgo cannot have Go assembly.
package entry
