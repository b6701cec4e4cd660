package bitmap

// Mask returns the bits that count in 8 bytes of elements.
func (t Test) Mask() uint64 { return t.mask }
