//go:build !linux || gokern_posix

package reserve

// Threads reports that the runtime may have so many threads.
func Threads(int) bool { return true }

// Fits reports that the process could map so many bytes more.
func Fits(int) bool { return true }
