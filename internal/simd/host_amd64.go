package simd

import (
	"math"

	"golang.org/x/sys/cpu"
)

func hostSets(portable *Set) []*Set {
	x := &cpu.X86
	sets := []*Set{portable}
	if !(x.HasAVX2 && x.HasFMA && x.HasBMI1 && x.HasBMI2 && x.HasPOPCNT && hasF16C()) {
		return sets
	}
	avx2 := portable.extend("avx2", installAVX2)
	avx2.RerankWork, avx2.DistantCores = 16<<10, !isAMD()
	// Zen adds on pipes of its own, so a difference before each multiply-add costs
	// it a fifth to a third in AVX2, and nothing measurable in AVX-512.
	if isAMD() {
		avx2.ExpandDepth, avx2.Int16Depth = 64, 64
	}
	if !(x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL) {
		return append(sets, avx2)
	}
	// Skylake has AVX-512 without these three. It keeps the kernels that they replace.
	avx512 := avx2.extend("avx512", installAVX512)
	avx512.RerankWork = 28 << 10
	avx512.Int16Tile = nil // without VNNI, Intel's two ports make it no faster than float32
	if isAMD() {
		avx512.ExpandDepth = math.MaxInt
	} else { // Intel's divider takes about 30 cycles for eight roots in float64
		avx512.RootFlags |= SpareDivider
	}
	if x.HasAVX512VNNI {
		installVNNI(avx512)
		if avx512.Int8Queries, avx512.Int8Depth = 96, 128; isAMD() {
			avx512.BoundQueries, avx512.Int8Queries, avx512.Int8Depth = 16, 48, 0
		}
	}
	if x.HasAVX512VBMI2 {
		installVBMI2(avx512)
	}
	if x.HasAVX512VPOPCNTDQ {
		installVPOPCNTDQ(avx512)
	}
	return append(sets, avx2, avx512)
}

func isAMD() bool {
	_, _, vendorEnd := identifyCPU(0, 0)
	return vendorEnd == 'c'|'A'<<8|'M'<<16|'D'<<24 // of "AuthenticAMD"
}

// hasF16C asks the CPU itself, as package cpu does not report this one.
func hasF16C() bool {
	_, _, features := identifyCPU(1, 0)
	return features>>29&1 != 0
}

// hostCaches reads the CPU's description of its caches, which is in leaf 4 on
// Intel and in an extended leaf of the same form on AMD.
func hostCaches() (sizes [4]int) {
	for _, leaf := range []int{4, 0x8000001d} {
		if last, _, _ := identifyCPU(leaf&0x80000000, 0); last < leaf {
			continue
		}
		for sub := range 8 {
			a, b, sets := identifyCPU(leaf, sub)
			const data, unified = 1, 3
			if kind, level := a&31, a>>5&7; (kind == data || kind == unified) && level < len(sizes) {
				sizes[level] = (b>>22 + 1) * (b>>12&0x3ff + 1) * (b&0xfff + 1) * (sets + 1)
			}
		}
	}
	return sizes
}
