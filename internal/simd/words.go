package simd

// Words is the Product kernels of I32 for narrow integers, several of which make an element.
// A step adds all their products. The sums wrap, and nothing saturates. A set lacks those
// for which its CPU has no instruction. For words of bits, see CommonBits.
type Words struct {
	Int16 Kernels // two int16 by two int16. They take no addend

	ByInt8, ByUint8 ByteKernels // four bytes by four of that type

	// FlipSigns stores a with the top bit of each byte inverted. Its elements are 4 bytes.
	FlipSigns func(Elementwise)
}

// ByteKernels multiply by bytes of one signedness. The instruction decides that of A.
type ByteKernels struct {
	Kernels
	SignedA bool
}
