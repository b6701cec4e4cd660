package array

// An AxisSet has bit i set for axis i.
type AxisSet uint64

// Has reports whether axis is in s.
func (s AxisSet) Has(axis int) bool { return s>>axis&1 != 0 }

// Reduced returns the axes along which an array of ndim axes is reduced. nil stands for all of them.
func Reduced(axes []int, ndim int) (set AxisSet, err error) {
	// NumPy lets a scalar be reduced along axis 0 or -1.
	if axes == nil || ndim == 0 && len(axes) == 1 && (axes[0] == 0 || axes[0] == -1) {
		return ^AxisSet(0), nil
	}
	for _, axis := range axes {
		if axis, err = Axis(axis, ndim); err != nil {
			return 0, err
		}
		if set.Has(axis) {
			return 0, BadValue.Errorf("duplicate value in 'axis': %s", Tuple(axes))
		}
		set |= 1 << axis
	}
	return set, nil
}
