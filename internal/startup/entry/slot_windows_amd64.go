package entry

// GoroutineSlot returns the address at which the runtime notes what this thread is running.
func GoroutineSlot() uintptr
