package main

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A gpr is a scalar register that has no number yet. It prints as a placeholder.
type gpr int

func (r gpr) String() string { return fmt.Sprintf("R@%d", int(r)) }

// out marks the gpr that an instruction writes.
type out gpr

func (r out) String() string { return gpr(r).String() }

var placeholder = regexp.MustCompile(`@\d+`)

// allocatable leaves out the platform's R18, the assembler's R27, the goroutine
// in R28, the frame pointer and the link register.
var allocatable = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24, 25, 26}

// An instruction is a line of assembly, and what the passes need to know of it.
type instruction struct {
	text          string
	reads, writes []gpr

	label  string // that it defines
	target string // to which it may jump
	final  bool   // it never goes on to the next

	word   uint32      // its encoding if that is made here; text is then in GNU syntax
	fields map[int]gpr // the registers that word still lacks, by bit position

	source any // the slot or table that it fetches, into a register that nothing else writes
}

// code is the body of a function.
type code []*instruction

func (c code) labels() map[string]int {
	index := map[string]int{}
	for i, in := range c {
		if in.label != "" {
			index[in.label] = i
		}
	}
	return index
}

// innerLoops returns the first and last index of each loop that holds no other,
// and whose top is reached from outside only by falling into it.
func (c code) innerLoops() (loops [][2]int) {
	labels, previous := c.labels(), -1
	for end, in := range c {
		top, jumps := labels[in.target]
		if !jumps || top > end {
			continue
		}
		enters := func(other *instruction) bool { return other.target == in.target }
		if top > previous && !slices.ContainsFunc(c[:top], enters) && !slices.ContainsFunc(c[end+1:], enters) {
			loops = append(loops, [2]int{top, end})
		}
		previous = end
	}
	return loops
}

// hoist moves the fetches of what never changes out of the inner loops.
func (c code) hoist(changes map[any]bool) {
	for _, loop := range c.innerLoops() {
		top := loop[0]
		if top > 0 && strings.HasPrefix(c[top-1].text, "PCALIGN") {
			top--
		}
		var before, within code
		for _, in := range c[top:loop[1]] {
			if in.source != nil && !changes[in.source] {
				before = append(before, in)
			} else {
				within = append(within, in)
			}
		}
		copy(c[top:], append(before, within...))
	}
}

// liveness returns the registers that are still needed on entry, and after each instruction.
func (c code) liveness() (entry *big.Int, after []big.Int) {
	labels, before := c.labels(), make([]big.Int, len(c)+1)
	after = make([]big.Int, len(c))
	for changed := true; changed; {
		changed = false
		for i, in := range slices.Backward(c) {
			if !in.final {
				after[i].Or(&after[i], &before[i+1])
			}
			if in.target != "" {
				after[i].Or(&after[i], &before[labels[in.target]])
			}
			live := new(big.Int).Set(&after[i])
			for _, r := range in.writes {
				live.SetBit(live, int(r), 0)
			}
			for _, r := range in.reads {
				live.SetBit(live, int(r), 1)
			}
			changed = changed || live.Cmp(&before[i]) != 0
			before[i].Set(live)
		}
	}
	return &before[0], after
}

// allocate numbers n registers so that no two which are needed at once share a
// number. It never spills: a kernel that does not fit is an error.
func (c code) allocate(n int) ([]int, error) {
	entry, after := c.liveness()
	if entry.Sign() != 0 {
		return nil, fmt.Errorf("%v may be read before it is written", gpr(entry.TrailingZeroBits()))
	}
	overwrites := make([]big.Int, n)
	for i, in := range c {
		for _, r := range in.writes {
			overwrites[r].Or(&overwrites[r], &after[i])
		}
	}
	numbers := make([]int, n)
	for r := range n {
		var taken [32]bool
		for other := range r {
			if overwrites[r].Bit(other)|overwrites[other].Bit(r) != 0 {
				taken[numbers[other]] = true
			}
		}
		free := slices.IndexFunc(allocatable, func(number int) bool { return !taken[number] })
		if free < 0 {
			return nil, fmt.Errorf("out of scalar registers at %v", gpr(r))
		}
		numbers[r] = allocatable[free]
	}
	return numbers, nil
}

// format returns the instruction's line, given the numbers of the registers.
func (in *instruction) format(numbers []int) string {
	text := placeholder.ReplaceAllStringFunc(in.text, func(r string) string {
		return strconv.Itoa(numbers[must(strconv.Atoi(r[1:]))])
	})
	switch {
	case in.label != "":
		return in.label + ":\n"
	case in.word != 0:
		word := in.word
		for position, r := range in.fields {
			word |= uint32(numbers[r]) << position
		}
		return fmt.Sprintf("\tWORD $0x%08x // %s\n", word, text)
	}
	return "\t" + text + "\n"
}
