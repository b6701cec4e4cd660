package reserve

// NoteCaller does nothing.
func NoteCaller() {}
