// Replaces sigtab_linux_generic.go

package runtime

// The runtime neither handles, unblocks nor alters a signal that has no flags here.
var sigtable = [_NSIG]sigTabT{
	_SIGSEGV: {_SigPanic + _SigUnblock, "SIGSEGV"},
	_SIGBUS:  {_SigPanic + _SigUnblock, "SIGBUS"},
	_SIGFPE:  {_SigPanic + _SigUnblock, "SIGFPE"},

	// glibc's own, which no thread can block. Their handlers need a signal stack.
	32: {_SigSetStack + _SigUnblock, "SIGCANCEL"},
	33: {_SigSetStack + _SigUnblock, "SIGSETXID"},
}
