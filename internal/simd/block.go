package simd

import (
	"math"
	"math/bits"
	"unsafe"
)

type (
	float   interface{ float32 | float64 }
	integer interface{ int32 | int64 }
)

// portablePanel is the width of the portable tile, and the length of its dot
// product's vector.
const portablePanel = 32

// A run is one application of a Step to a row of sums. It pairs b[j] with
// a[j&each]: each is 0 in a tile and -1 in a dot product.
type run[T number] struct {
	sums, a, b []T
	each       int
	w, p       T
	scales     []T
}

func portableInteger[T integer](a *Arithmetic) {
	a.Lanes, a.Panel = 1, portablePanel
	a.Steps[Product] = portableKernels(Product, foldInteger[T])
}

func portableFloat[T float](a *Arithmetic) {
	a.Lanes, a.Panel = 1, portablePanel
	for step := range NumSteps {
		if step != CommonBits && (step != Entropy && !step.Wraps() || sizeOf[T]() == 8) {
			a.Steps[step] = portableKernels(step, foldFloat[T])
		}
	}
	for m := range NumMaps {
		a.Maps[m] = func(s Elementwise) { apply[T](m, s) }
	}
	for _, step := range []Step{Product, SqDiff, AbsDiff, MaxDiff} {
		a.Steps[step].Pairs = func(b Block) { pairs[T](step, &b) }
	}
	a.DotAndSquare = dotAndSquare[T]
	a.Below, a.AtMost, a.Affine, a.Rank = below[T], atMost[T], affine[T], rank[T]
	a.Outside, a.Complement, a.Threshold = outside[T], complement[T], threshold[T]
	portableTrees[T](a)
}

func portableKernels[T number](step Step, fold func(Step, *run[T])) Kernels {
	k := Kernels{Rows: 1, Tile: func(b Block) { tile(step, fold, &b) }}
	if step <= CommonBits {
		k.Dot = func(b Block) { dot(step, fold, &b) }
	}
	return k
}

func tile[T number](step Step, fold func(Step, *run[T]), b *Block) {
	size, sums, r := sizeOf[T](), make([]T, portablePanel), new(run[T])
	for g := range b.Batch {
		for i := range b.M {
			for j := 0; j < b.N; j += portablePanel {
				n, c := min(portablePanel, b.N-j), g*b.CBatch+i*b.CRow+j*size
				r.sums = sums[:n]
				clear(r.sums)
				if step == Power || step == WrappedPower || step == GradientPower {
					r.p = *(*T)(b.P)
				}
				if step.Scaled() {
					r.scales = span[T](b.C, c+b.Scales, n)
				}
				for k := range b.K {
					r.a = span[T](b.A, g*b.ABatch+i*b.ARow+k*b.AStep, 1)
					r.b = span[T](b.B, g*b.BBatch+j/portablePanel*b.BPanel+k*b.BStep, n)
					if step.Weighted() {
						r.w = *at[T](b.W, k*size)
					}
					fold(step, r)
				}
				for l, sum := range r.sums {
					if b.D != nil {
						sum += *at[T](b.D, g*b.DBatch+i*b.DRow+(j+l)*size)
					}
					finish(step, b.Flags, at[T](b.C, c+l*size), sum)
				}
			}
		}
	}
}

func dot[T number](step Step, fold func(Step, *run[T]), b *Block) {
	size, sums, r := sizeOf[T](), make([]T, min(portablePanel, b.K)), &run[T]{each: -1}
	for g := range b.Batch {
		for i := range b.M {
			for j := range b.N {
				clear(sums)
				for k := 0; k < b.K; k += portablePanel {
					n := min(portablePanel, b.K-k)
					r.sums = sums[:n]
					r.a = span[T](b.A, g*b.ABatch+i*b.ARow+k*size, n)
					r.b = span[T](b.B, g*b.BBatch+j*b.BPanel+k*size, n)
					fold(step, r)
				}
				for n := len(sums); n > 1; n -= n / 2 {
					for l := range n / 2 {
						sums[l] = merge(step, sums[l], sums[n-1-l])
					}
				}
				if b.D != nil {
					sums[0] += *at[T](b.D, g*b.DBatch+i*b.DRow+j*b.DCol)
				}
				finish(step, b.Flags, at[T](b.C, g*b.CBatch+i*b.CRow+j*b.CCol), sums[0])
			}
		}
	}
}

func dotAndSquare[T float](b Block) {
	b.N = 1
	dot(Product, foldFloat[T], &b)
	for g := range b.Batch {
		rows := unsafe.Add(b.A, g*b.ABatch)
		dot(Product, foldFloat[T], &Block{A: rows, B: rows, C: unsafe.Add(b.C, g*b.CBatch+b.CCol), Batch: b.M, M: 1, N: 1, K: b.K,
			ABatch: b.ARow, BBatch: b.ARow, CBatch: b.CRow, Flags: b.Flags})
	}
}

func pairs[T float](step Step, b *Block) {
	size := sizeOf[T]()
	for i := range b.M {
		var sum [1]T
		for k := range b.K {
			foldAgainst(step, sum[:], 0, *at[T](b.A, i*b.ARow+k*size), span[T](b.B, i*b.ARow+k*size, 1))
		}
		finish(step, b.Flags, at[T](b.C, i*size), sum[0])
	}
}

// Weighted reports whether the step reads Block.W.
func (s Step) Weighted() bool {
	return WeightedSqDiff <= s && s <= Power || s == GradientMax || s == GradientPower
}

// Wraps reports whether those are periods.
func (s Step) Wraps() bool { return WrappedSqDiff <= s && s <= WrappedPower }

// Unwrapped returns the step of the same norm that does not wrap.
func (s Step) Unwrapped() Step {
	if s.Wraps() {
		return s - WrappedSqDiff + SqDiff
	}
	return s
}

// wrapped returns the lesser of a distance and the rest of its period.
func wrapped[T float](distance, period T) T {
	if rest := period - distance; rest < distance {
		return rest
	}
	return distance
}

// Scaled reports whether the step reads Block.Scales.
func (s Step) Scaled() bool { return s == Power || s == WrappedPower || s >= Gradient }

func merge[T number](step Step, x, y T) T {
	if step == MaxDiff || step == WeightedMaxDiff || step == WrappedMaxDiff {
		return max(x, y)
	}
	return x + y
}

func finish[T number](step Step, flags int, c *T, sum T) {
	if flags&Accumulate != 0 {
		sum = merge(step, sum, *c)
	}
	if flags&TakeRoot != 0 {
		sum = T(math.Sqrt(float64(sum)))
	}
	*c = sum
}

func foldInteger[T integer](step Step, r *run[T]) {
	sums, a, each := r.sums[:len(r.b)], r.a, r.each
	if step == CommonBits {
		for j, b := range r.b {
			sums[j] += T(bits.OnesCount64(uint64(a[j&each] & b)))
		}
		return
	}
	for j, b := range r.b {
		sums[j] += a[j&each] * b
	}
}

func foldFloat[T float](step Step, r *run[T]) {
	sums, a, each, w := r.sums[:len(r.b)], r.a, r.each, r.w
	if !step.Weighted() {
		w = 1
	}
	switch step {
	case Product:
		for j, b := range r.b {
			sums[j] += a[j&each] * b
		}
	case SqDiff, WeightedSqDiff:
		for j, b := range r.b {
			d := a[j&each] - b
			sums[j] += w * d * d
		}
	case AbsDiff, WeightedAbsDiff:
		for j, b := range r.b {
			sums[j] += w * abs(a[j&each]-b)
		}
	case MaxDiff, WeightedMaxDiff:
		for j, b := range r.b {
			if w > 0 {
				sums[j] = max(sums[j], abs(a[j&each]-b))
			}
		}
	case WrappedSqDiff, WrappedAbsDiff, WrappedMaxDiff, WrappedPower:
		for j, b := range r.b {
			d := wrapped(abs(a[0]-b), w)
			switch step {
			case WrappedSqDiff:
				d *= d
			case WrappedPower:
				d = pow(min(d/r.scales[j], 1), r.p)
			}
			sums[j] = merge(step, sums[j], d)
		}
	case Gradient:
		for j, b := range r.b {
			sums[j] += a[0] * (r.scales[j] - b)
		}
	case GradientSign, GradientMax, GradientPower:
		for j, b := range r.b {
			sums[j] += a[0] * slope(step, r.scales[j]-b, w, r.p)
		}
	default:
		for j, b := range r.b {
			sums[j] += w * rareTerm(step, r, j, a[j&each], b)
		}
	}
}

func rareTerm[T float](step Step, r *run[T], j int, a, b T) T {
	switch {
	case step == WeightedAbsSum:
		return abs(a + b)
	case step == Unequal && a != b:
		return 1
	case step == ThreeHalves:
		return abs(a-b) * T(math.Sqrt(float64(abs(a-b))))
	case step == Cube:
		return abs(a-b) * ((a - b) * (a - b))
	case step == Fourth:
		return ((a - b) * (a - b)) * ((a - b) * (a - b))
	case step == Canberra && abs(a)+abs(b) != 0:
		return abs(a-b) / (abs(a) + abs(b))
	case step == Power:
		return pow(min(abs(a-b)/r.scales[j], 1), r.p)
	case step == Entropy:
		return T(information(a, a+b)) + T(information(b, a+b)) // unfused, so that a and b may change places
	}
	return 0
}

func slope[T float](step Step, d, w, p T) T {
	size := T(1)
	switch {
	case !(abs(d) > 0) || step == GradientMax && abs(d) != w:
		return 0
	case step == GradientPower:
		size = pow(abs(d)/w, p)
	}
	return T(math.Copysign(float64(size), float64(d)))
}

// information takes the sum, since half of the smallest subnormal is 0.
func information[T float](x, sum T) T {
	if !(x > 0) {
		return 0
	}
	return x * T(math.Log(float64(2*x/sum))/math.Ln2)
}

func abs[T float](x T) T { return T(math.Abs(float64(x))) }

func pow[T float](x, p T) T { return T(math.Pow(float64(x), float64(p))) }
