package main

import "slices"

// A step describes a simd.Step: how one pair a, b is folded into a sum.
type step struct {
	name    string
	elems   []Elem // the floats, if nil
	heights []int  // of its tiles, as far as the registers allow
	spare   func(v Vector) int
	fold    func(f *folder, sum, a, b Vec)

	dot, tiny bool // has that kernel too
	bursts    bool // has no time in its loop to prefetch from Block.Ahead, so does that first
	addend    bool // takes Block.D
	rooted    bool // mostly ends with a root
	squares   bool // its second column of B is the row of A itself
	norm      bool // has the kernels of a tree
	maximum   bool // sums merge by their maximum
	absolute  bool // keeps the mask of folder.abs in a register
	factor    bool // only ever multiplies by a
	weighted  bool
	wraps     bool // its weights are periods
	unit      bool // has a weight, which is 1
	scaled    bool
	exponent  bool
}

var (
	// A tile of each height spares small products a second, thin tile. The rarer
	// the step, the less code it is worth.
	everyHeight     = []int{8, 6, 5, 4, 3, 2, 1}
	evenHeights     = []int{8, 6, 4, 2, 1}
	gradientHeights = []int{8, 4, 2, 1}
	twoHeights      = []int{2, 1}
	oneHeight       = []int{1}
)

var commonBits = &step{name: "CommonBits", elems: []Elem{I64}, heights: evenHeights[1:], dot: true, spare: popcountSpare, fold: func(f *folder, sum, a, b Vec) {
	t := f.of(And, a, b)
	f.CountOnes(t, t)
	f.Do(Add, sum, sum, t)
}}

var dotAndSquare = &step{squares: true, fold: product}

func popcountSpare(v Vector) int {
	if x, ok := v.(*x86Vector); ok && !x.x.has("AVX512VPOPCNTDQ") {
		return 3
	}
	return 1
}

var steps = []*step{
	{name: "Product", heights: everyHeight, dot: true, tiny: true, factor: true, addend: true, fold: product},
	{name: "Product", elems: []Elem{I32, I64}, heights: evenHeights, dot: true, tiny: true, factor: true, addend: true, fold: product,
		spare: func(v Vector) int { return v.Temporaries(Mul) }},
	{name: "SqDiff", norm: true, rooted: true, heights: evenHeights, dot: true, tiny: true,
		spare: func(Vector) int { return 1 },
		fold: func(f *folder, sum, a, b Vec) {
			d := f.of(Sub, a, b)
			f.MulAdd(sum, d, d)
		}},
	{name: "AbsDiff", norm: true, heights: evenHeights[1:], dot: true, absolute: true,
		// On Zen the adders are busy with the differences, and the multipliers are idle.
		spare: func(Vector) int { return 3 }, unit: true,
		fold: func(f *folder, sum, a, b Vec) { f.MulAdd(sum, f.w, f.distance(a, b)) }},
	{name: "MaxDiff", norm: true, heights: evenHeights[1:], dot: true, absolute: true, maximum: true,
		spare: func(v Vector) int { return 2 + v.Temporaries(MaxBits) },
		fold:  func(f *folder, sum, a, b Vec) { f.merge(f.Vector, sum, f.distance(a, b)) }},
	commonBits,
	{name: "WeightedSqDiff", heights: twoHeights, weighted: true, fold: func(f *folder, sum, a, b Vec) {
		d := f.of(Sub, a, b)
		f.MulAdd(sum, f.of(Mul, d, f.w), d)
	}},
	{name: "WeightedAbsDiff", heights: twoHeights, weighted: true, absolute: true,
		fold: func(f *folder, sum, a, b Vec) { f.MulAdd(sum, f.w, f.distance(a, b)) }},
	{name: "WeightedMaxDiff", heights: twoHeights, weighted: true, absolute: true, maximum: true,
		fold: func(f *folder, sum, a, b Vec) {
			d := f.distance(a, b)
			f.Keep(d, f.Compare(f.w, Greater, number(f, 0)), d)
			f.merge(f.Vector, sum, d)
		}},
	{name: "WeightedAbsSum", heights: twoHeights, weighted: true, absolute: true,
		fold: func(f *folder, sum, a, b Vec) { f.MulAdd(sum, f.w, f.abs(f.of(Add, a, b))) }},
	{name: "Unequal", heights: twoHeights, weighted: true, fold: func(f *folder, sum, a, b Vec) {
		t := f.m.Reg()
		f.Keep(t, f.Compare(a, NotEqual, b), f.w)
		f.Do(Add, sum, sum, t)
	}},
	{name: "Canberra", heights: oneHeight, weighted: true, absolute: true, fold: func(f *folder, sum, a, b Vec) {
		d, size := f.distance(a, b), f.of(And, a, f.magnitude)
		f.Do(Add, size, size, f.of(And, b, f.magnitude))
		f.Do(Div, d, d, size)
		f.Keep(d, f.Compare(size, NotEqual, number(f, 0)), d)
		f.MulAdd(sum, f.w, d)
	}},
	wrapping("WrappedSqDiff", false, func(f *folder, sum, d Vec) { f.MulAdd(sum, d, d) }),
	wrapping("WrappedAbsDiff", false, func(f *folder, sum, d Vec) { f.Do(Add, sum, sum, d) }),
	wrapping("WrappedMaxDiff", true, func(f *folder, sum, d Vec) { f.merge(f.Vector, sum, d) }),
	{name: "WrappedPower", elems: []Elem{F64}, heights: oneHeight, weighted: true, scaled: true, exponent: true,
		fold: func(f *folder, sum, a, b Vec) { f.Do(Add, sum, sum, f.power(f.wrapped(a, b))) }},
	{name: "Power", heights: oneHeight, weighted: true, scaled: true, exponent: true,
		fold: func(f *folder, sum, a, b Vec) { f.MulAdd(sum, f.w, f.power(f.distance(a, b))) }},
	{name: "ThreeHalves", heights: oneHeight, absolute: true, fold: func(f *folder, sum, a, b Vec) {
		d := f.distance(a, b)
		root := held(f.m, f, d)
		f.Sqrt(root, root)
		f.MulAdd(sum, d, root)
	}},
	{name: "Cube", heights: twoHeights, absolute: true, fold: func(f *folder, sum, a, b Vec) {
		d := f.distance(a, b)
		f.MulAdd(sum, d, f.of(Mul, d, d))
	}},
	{name: "Fourth", heights: twoHeights, fold: func(f *folder, sum, a, b Vec) {
		d := f.of(Sub, a, b)
		f.Do(Mul, d, d, d)
		f.MulAdd(sum, d, d)
	}},
	{name: "Entropy", elems: []Elem{F64}, heights: oneHeight, fold: func(f *folder, sum, a, b Vec) {
		mean := f.of(Add, a, b)
		f.Do(Mul, mean, mean, number(f, 0.5))
		both := f.of(Xor, mean, mean) // added up apart from the sum, so that a and b may change places
		for _, x := range []Vec{a, b} {
			f.m.Scope(func() {
				t := f.of(Div, x, mean)
				log2(f.m, f, t)
				f.MulAdd(t, mean, number(f, 0)) // log2 drops NaN
				f.Do(Mul, t, t, x)
				f.Keep(t, f.Compare(x, Greater, number(f, 0)), t)
				f.Do(Add, both, both, t)
			})
		}
		f.Do(Add, sum, sum, both)
	}},
	{name: "Gradient", heights: gradientHeights, scaled: true, factor: true,
		spare: func(Vector) int { return 1 },
		fold:  func(f *folder, sum, a, b Vec) { f.MulAdd(sum, a, f.of(Sub, f.scale, b)) }},
	{name: "GradientSign", heights: gradientHeights, scaled: true, factor: true,
		spare: func(Vector) int { return 3 },
		fold: func(f *folder, sum, a, b Vec) {
			f.addGradient(sum, a, b, func(size Vec) Vec { return number(f, 1) })
		}},
	{name: "GradientMax", heights: oneHeight, weighted: true, scaled: true, fold: func(f *folder, sum, a, b Vec) {
		f.addGradient(sum, a, b, func(size Vec) Vec {
			f.Select(size, f.Compare(size, NotEqual, f.w), number(f, 0), held(f.m, f, number(f, 1)))
			return size
		})
	}},
	{name: "GradientPower", heights: oneHeight, weighted: true, scaled: true, exponent: true, fold: func(f *folder, sum, a, b Vec) {
		f.addGradient(sum, a, b, func(size Vec) Vec {
			f.Do(Div, size, size, f.w)
			pow(f.m, f, size, f.p)
			return size
		})
	}},
}

// wrapping returns the step of a norm in periodic space.
func wrapping(name string, maximum bool, add func(f *folder, sum, d Vec)) *step {
	return &step{name: name, elems: []Elem{F64}, heights: []int{4, 2, 1}, norm: true, weighted: true, wraps: true, absolute: true, maximum: maximum,
		spare: func(Vector) int { return 4 },
		fold:  func(f *folder, sum, a, b Vec) { add(f, sum, f.wrapped(a, b)) }}
}

// wrapped returns a new register that holds the lesser of |a-b| and the rest of the period.
func (f *folder) wrapped(a, b Vec) Vec {
	d := f.distance(a, b)
	f.m.Scope(func() { f.Do(MinNumber, d, f.of(Sub, f.w, d), d) })
	return d
}

// power raises a distance over the scale, or 1 if that is less, to the exponent. It works in place.
func (f *folder) power(d Vec) Vec {
	f.Do(Div, d, d, f.scale)
	f.Do(MinNumber, d, d, number(f, 1))
	pow(f.m, f, d, f.p)
	return d
}

// addGradient adds a sign(d) slope(|d|), where d is the scale less b. slope may reuse its argument.
func (f *folder) addGradient(sum, a, b Vec, slope func(size Vec) Vec) {
	d := f.of(Sub, f.scale, b)
	size := f.of(And, d, f.magnitude)
	moved := f.Compare(size, Greater, number(f, 0))
	f.Do(Xor, d, d, size)
	f.Do(Or, d, d, slope(size))
	f.Keep(d, moved, d)
	f.MulAdd(sum, a, d)
}

func product(f *folder, sum, a, b Vec) { f.MulAdd(sum, a, b) }

func (s *step) takes(e Elem) bool { return s.elems == nil && e.Float || slices.Contains(s.elems, e) }

// across returns how many vectors wide a tile of the given height can be: it
// needs registers for its sums, a row of B and an element of A.
func (s *step) across(m Machine, e Elem, height int) int {
	shape := m.Shape()
	free := shape.Registers - 1
	if s.spare != nil {
		free -= s.spare(m.Vector(e, shape.Bytes))
	}
	if s.scaled { // a scale beside each sum
		height *= 2
	}
	return min(free/(height+1), shape.TileVectors)
}

// fullHeight returns the height of the tallest tile that spans a panel.
func (s *step) fullHeight(m Machine, e Elem) int {
	return s.heights[slices.IndexFunc(s.heights, func(h int) bool { return s.across(m, e, h) == m.Shape().TileVectors })]
}

// A folder emits a step for one type and width of vector.
type folder struct {
	Vector
	m         Machine
	step      *step
	magnitude Vec // all bits but the sign
	w, p      Vec
	scale     Vec
}

func (s *step) folder(m Machine, v Vector) *folder {
	f := &folder{Vector: v, m: m, step: s, magnitude: v.Const(v.Elem().signBit() - 1)}
	if s.absolute {
		f.magnitude = held(m, v, f.magnitude)
	}
	if s.weighted {
		f.w = m.Reg()
	}
	if s.unit {
		f.w = held(m, v, number(v, 1))
	}
	if s.exponent {
		f.p = m.Reg()
		v.Splat(f.p, at(m.Var(m.Arg("b.P")), 0))
	}
	return f
}

func (f *folder) fold(sum, a, b Vec) { f.m.Scope(func() { f.step.fold(f, sum, a, b) }) }

// of returns a new register that holds a op b.
func (f *folder) of(op Op, a, b Vec) Vec {
	t := f.m.Reg()
	f.Do(op, t, a, b)
	return t
}

// distance returns a new register that holds |a-b|.
func (f *folder) distance(a, b Vec) Vec {
	if f.m.Shape().AbsSub {
		return f.of(AbsSub, a, b)
	}
	return f.abs(f.of(Sub, a, b))
}

// element loads an element of A into x, and returns it as the a of a fold.
func (f *folder) element(x Vec, src Mem) Vec {
	if f.step.factor {
		return f.Factor(x, src)
	}
	f.Splat(x, src)
	return x
}

// abs works in place.
func (f *folder) abs(x Vec) Vec {
	f.Do(And, x, x, f.magnitude)
	return x
}

// merge folds one partial sum into another. Magnitudes compare as their bits
// do, and NaN's are the largest, whereas a float maximum may drop NaN.
func (f *folder) merge(v Vector, sum, other Vec) {
	if f.step.maximum {
		v.Do(MaxBits, sum, sum, other)
	} else {
		v.Do(Add, sum, sum, other)
	}
}

// add adds Block.D to sums, unless it is nil. load(dst, i) fetches its part for sums[i],
// and locate emits what load needs.
func (f *folder) add(v Vector, sums []Vec, locate func() (load func(dst Vec, i int))) {
	when(f.m, f.m.Arg("b.D"), NotEqual, 0, func() {
		load, term := locate(), f.m.Reg()
		for i, sum := range sums {
			load(term, i)
			v.Do(Add, sum, sum, term)
		}
	})
}

// finish applies Block.Flags to sums. load(dst, i) fetches what C holds for sums[i].
func (f *folder) finish(v Vector, sums []Vec, load func(dst Vec, i int)) {
	m := f.m
	when(m, m.Arg("b.Flags"), NotEqual, 0, func() {
		when(m, flag(m, "Accumulate"), NotEqual, 0, func() {
			old := m.Reg()
			for i, sum := range sums {
				load(old, i)
				f.merge(v, sum, old)
			}
		})
		if v.Elem().Float {
			when(m, flag(m, "TakeRoot"), NotEqual, 0, func() {
				f.takeRoots(v, sums)
			})
		}
	})
}

// takeRoots works in place. A short distance takes less time than its root, so in a large tile of
// those the divider may be left every third.
func (f *folder) takeRoots(v Vector, sums []Vec) {
	roots := func(spare int) {
		for i, sum := range sums {
			if spare == 1 && i%3 != 0 {
				v.SqrtByNewton(sum, true)
			} else {
				v.Sqrt(sum, sum)
			}
		}
	}
	if f.step.rooted && v.Elem() == F64 && len(sums) >= 16 && f.m.Shape().Bytes == 64 {
		choose(f.m, flag(f.m, "SpareDivider"), []int{0, 1}, roots)
	} else {
		roots(0)
	}
}
