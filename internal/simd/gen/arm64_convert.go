package main

import "fmt"

// An octet is eight elements in registers, on their way to another type.
type octet struct {
	a    *arm64
	size int
	regs []Vec
}

// A stage is one step of a conversion.
type stage func(*octet)

func widen(mnemonic string) stage {
	return func(o *octet) {
		wide := regs(o.a, o.size)
		for i, r := range wide {
			o.a.mixed(mnemonic, "wn", o.size, i%2, r, o.regs[i/2])
		}
		o.size, o.regs = 2*o.size, wide
	}
}

func narrow(mnemonic string) stage {
	return func(o *octet) {
		o.size /= 2
		narrow := regs(o.a, max(o.size/2, 1))
		for i, r := range o.regs {
			o.a.mixed(mnemonic, "nw", o.size, i%2, narrow[i/2], r)
		}
		o.regs = narrow
	}
}

// inPlace applies an instruction to each register, and to the constant if there is one.
func inPlace(mnemonic string, constant ...uint64) stage {
	return func(o *octet) {
		for _, r := range o.regs {
			sources := []Vec{r}
			if constant != nil {
				sources = append(sources, repeated(o.size, constant...))
			}
			o.a.same(mnemonic, lanesOf(o.size), r, sources...)
		}
	}
}

// conversions emits the common conversions, eight elements at a time.
func (a *arm64) conversions(u *unit) {
	emit := func(from, to string, srcSize int, stages ...stage) {
		name := u.function("convert"+from+"To"+to, "(dst, src unsafe.Pointer, n int)", func() {
			dst, src := a.Var(a.Arg("dst")), a.Var(a.Arg("src"))
			overlapped(a, a.Var(a.Arg("n")), 8, func(i Int) {
				o := &octet{a, srcSize, a.loaded(Mem{src, i, srcSize, 0}, 8*srcSize)}
				for _, apply := range stages {
					apply(o)
				}
				a.transferAll(storing, o.regs, Mem{dst, i, o.size, 0}, 8*o.size)
			})
		})
		field := fmt.Sprintf("Convert[array.%s][array.%s]", from, to)
		u.assign(field, fmt.Sprintf("unlessShort(8, %s, s.%s)", name, field))
	}
	v := a.Vector(F32, 16)
	signed, unsigned, truncated := widen("sxtl"), widen("uxtl"), narrow("xtn")

	emit("Bool", "Int32", 1, inPlace("umin", 1), unsigned, unsigned)
	emit("Int8", "Int32", 1, signed, signed)
	emit("Int8", "Float32", 1, signed, signed, inPlace("scvtf"))
	emit("Uint8", "Float32", 1, unsigned, unsigned, inPlace("scvtf"))
	emit("Int16", "Int32", 2, signed)
	emit("Uint8", "Int32", 1, unsigned, unsigned)
	emit("Uint8", "Int64", 1, unsigned, unsigned, unsigned)
	emit("Uint16", "Int32", 2, unsigned)
	emit("Uint32", "Int64", 4, unsigned)
	emit("Uint64", "Float64", 8, inPlace("ucvtf"))
	emit("Int32", "Int8", 4, truncated, truncated)
	emit("Int32", "Int16", 4, truncated)
	emit("Int32", "Int64", 4, signed)
	emit("Int32", "Float32", 4, inPlace("scvtf"))
	emit("Int32", "Float64", 4, signed, inPlace("scvtf"))
	emit("Int64", "Int32", 8, truncated)
	emit("Int64", "Float64", 8, inPlace("scvtf"))
	emit("Float16", "Float32", 2, widen("fcvtl"))
	emit("Float32", "Bool", 4, inPlace("fcmeq", 0), truncated, truncated, inPlace("add", 1))
	emit("Float32", "Float16", 4, narrow("fcvtn"))
	emit("Float32", "Float64", 4, widen("fcvtl"))
	emit("Float32", "Complex64", 4, unsigned)
	emit("Float64", "Float16", 8, narrow("fcvtxn"), narrow("fcvtn")) // the first rounds to odd
	emit("Float64", "Float32", 8, narrow("fcvtn"))
	emit("BFloat16", "Float32", 2, unsigned, func(o *octet) {
		for _, r := range o.regs {
			v.Shift(r, r, 16)
		}
	})
	emit("Float32", "BFloat16", 4, func(o *octet) {
		for _, r := range o.regs {
			nan, odd := v.Compare(r, NotEqual, r), a.Reg()
			v.Shift(odd, r, -16)
			v.Do(And, odd, odd, v.Const(1))
			v.Do(AddBits, r, r, v.Const(0x7fff))
			v.Do(AddBits, r, r, odd)
			v.Shift(r, r, -16)
			v.Select(r, nan, v.Const(0x7fc0), r)
		}
	}, truncated)
}
