package main

import "fmt"

// comparedLanes are the types of simd.Comparisons, in its order.
var comparedLanes = []Elem{{"I8", 1, false}, {"I16", 2, false}, I32, I64, F32, F64}

// comparisons emits simd.Comparisons, given a back end's two kinds of kernel.
func (u *unit) comparisons(between func(Elem), compare func(Elem, Cond)) {
	for lane, e := range comparedLanes {
		u.kernel(fmt.Sprintf("Comparisons.Between[%d]", lane), "between"+e.Name,
			"(dst *uint64, src unsafe.Pointer, words int, low, high uint64) int", func() { between(e) })
		for _, c := range []Cond{Less, AtMost, Equal} {
			name := map[Cond]string{Less: "Less", AtMost: "AtMost", Equal: "Equal"}[c]
			u.kernel(fmt.Sprintf("Comparisons.%s[%d]", name, lane), "compare"+name+e.Name,
				"(dst *uint64, a, b unsafe.Pointer, words int, flip uint64) int", func() { compare(e, c) })
		}
	}
}

// eachWord runs body for each word of some sources, whose elements are of size bytes.
func eachWord(m Machine, size int, sources []Int, body func()) {
	repeat(m, m.Var(m.Arg("words")), func() {
		for _, src := range sources {
			for line := range size {
				m.Prefetch(at(src, prefetchDistance+64*line))
			}
		}
		body()
		for _, src := range sources {
			m.Do(Add, src, 64*size)
		}
	})
}
