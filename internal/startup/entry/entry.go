// Package entry holds the assembly of package startup, which uses cgo and so can have none.
//
// On Unix the build makes gokern_start the library's entry point (the linker's -E). It
// passes package startup's vector to the runtime's own entry point.
package entry
