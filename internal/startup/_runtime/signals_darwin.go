// Replaces signal_darwin.go

package runtime

// The runtime neither handles, unblocks nor alters a signal that has no flags here.
var sigtable = [_NSIG]sigTabT{
	_SIGSEGV: {_SigPanic + _SigUnblock, "SIGSEGV"},
	_SIGBUS:  {_SigPanic + _SigUnblock, "SIGBUS"},
	_SIGFPE:  {_SigPanic + _SigUnblock, "SIGFPE"},
}
