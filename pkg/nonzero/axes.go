package nonzero

// Counts reports whether a count that Plan accepts runs along an axis of A.
func (c Count) Counts(axis int) bool {
	set, _ := c.axes()
	return set.has(axis)
}
