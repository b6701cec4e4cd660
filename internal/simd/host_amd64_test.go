package simd

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"
)

// setsWithout returns what hostSets picks for this CPU less some features.
func setsWithout(features ...*bool) []*Set {
	saved := cpu.X86
	defer func() { cpu.X86 = saved }()
	for _, f := range features {
		*f = false
	}
	return hostSets(portable())
}

func init() {
	if sets := setsWithout(&cpu.X86.HasAVX512VBMI2, &cpu.X86.HasAVX512VNNI, &cpu.X86.HasAVX512VPOPCNTDQ); len(sets) == 3 {
		sets[2].Name = "skylake"
		Extra = sets[2:]
	}
}

// kernelNames lists every function that v holds.
func kernelNames(v reflect.Value) (names []string) {
	switch v.Kind() {
	case reflect.Func:
		if !v.IsNil() {
			names = append(names, runtime.FuncForPC(v.Pointer()).Name())
		}
	case reflect.Array:
		for i := range v.Len() {
			names = append(names, kernelNames(v.Index(i))...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			names = append(names, kernelNames(v.Field(i))...)
		}
	}
	return names
}

func TestAMissingExtensionKeepsItsKernelsOut(t *testing.T) {
	x := &cpu.X86
	for suffix, features := range map[string][]*bool{
		"VNNI":      {&x.HasAVX512VNNI},
		"VBMI2":     {&x.HasAVX512VBMI2},
		"VPOPCNTDQ": {&x.HasAVX512VPOPCNTDQ},
		"AVX512":    {&x.HasAVX512F, &x.HasAVX512BW, &x.HasAVX512DQ, &x.HasAVX512VL, &x.HasAVX2},
		"AVX2":      {&x.HasAVX2, &x.HasFMA, &x.HasBMI1, &x.HasBMI2, &x.HasPOPCNT},
	} {
		uses := func(sets []*Set) bool {
			return slices.ContainsFunc(kernelNames(reflect.ValueOf(*sets[len(sets)-1])),
				func(name string) bool { return strings.HasSuffix(name, suffix) })
		}
		if present := !slices.ContainsFunc(features, func(f *bool) bool { return !*f }); present && !uses(supported) {
			t.Errorf("the CPU has %s, but no kernel uses it", suffix)
		}
		for i, feature := range features {
			if uses(setsWithout(feature)) {
				t.Errorf("%s kernels are in use without their feature %d", suffix, i)
			}
		}
	}
}
