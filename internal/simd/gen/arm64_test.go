package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const neonAssembly = "../z_neon_arm64.s"

// allAssembly returns the text of every unit for arm64.
func allAssembly(t *testing.T) string {
	return readText(t, neonAssembly) + readText(t, "../z_dotprod_arm64.s")
}

func TestEncodedWordsMeanWhatTheirCommentsSay(t *testing.T) {
	const objdump = "aarch64-linux-gnu-objdump"
	if _, err := exec.LookPath(objdump); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	var words []byte
	var comments []string
	for line := range strings.Lines(allAssembly(t)) {
		if rest, ok := strings.CutPrefix(line, "\tWORD $"); ok {
			number, comment, _ := strings.Cut(strings.TrimSpace(rest), " // ")
			words = binary.LittleEndian.AppendUint32(words, uint32(must(strconv.ParseUint(number, 0, 32))))
			comments = append(comments, comment)
		}
	}
	path := filepath.Join(t.TempDir(), "words")
	if err := os.WriteFile(path, words, 0o644); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(objdump, "-D", "-z", "-b", "binary", "-m", "aarch64", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	decoded := regexp.MustCompile(`(?m)^ *\w+:\t(\w{8}) \t(.*)$`).FindAllStringSubmatch(string(listing), -1)
	if len(decoded) != len(comments) || len(comments) == 0 {
		t.Fatalf("objdump decoded %d of %d words", len(decoded), len(comments))
	}
	// Some releases write a list of two registers as a range.
	normal := strings.NewReplacer("\t", " ", "b-v", "b, v")
	for i, d := range decoded {
		if text := normal.Replace(d[2]); text != comments[i] {
			t.Fatalf("0x%s is %q, not %q", d[1], text, comments[i])
		}
	}
}

func TestKernelsHaveNoFrameAndLeaveGoItsRegisters(t *testing.T) {
	forbidden := regexp.MustCompile(`\b([Rx](18|27|28|29|30)|g|R?SP)\b|NOSPLIT, \$[^0]`)
	for line := range strings.Lines(allAssembly(t)) {
		if forbidden.MatchString(line) {
			t.Fatal(line)
		}
	}
}

// hotLoop returns the lines of the function's straight loop that has the most
// instructions called fold, and their number.
func hotLoop(assembly, function, fold string) (loop []string, folds int) {
	_, body, _ := strings.Cut(assembly, "TEXT ·"+function+"NEON(SB)")
	body, _, _ = strings.Cut(body, "TEXT")
	var label string
	var block []string
	for line := range strings.Lines(body) {
		if name, ok := strings.CutSuffix(line, ":\n"); ok {
			label, block = name, nil
			continue
		}
		if block = append(block, line); strings.HasSuffix(line, " "+label+"\n") {
			if n := strings.Count(strings.Join(block, ""), "// "+fold+" "); n > folds {
				loop, folds = block, n
			}
		}
	}
	return loop, folds
}

func TestInnerLoopsAreAsShortAsPublished(t *testing.T) {
	assembly, page := readText(t, neonAssembly), readText(t, "../../../docs/extending.md")
	// Anything that stores, or that reads a parameter or a constant again.
	wasted := regexp.MustCompile(`\(FP\)|\(SB\)|\tMOVD|// (str|mov) |\tFSTP|FMOV. F`)
	for _, c := range []struct {
		kernel, fold  string
		folds, length int
	}{
		{"tileProduct", "fmla", 24, 41},
		{"tileSqDiff", "fmla", 24, 70},
		{"tileAbsDiff", "fmla", 24, 70},
		{"tileMaxDiff", "fmax", 24, 70},
		{"dotProduct", "fmla", 16, 41},
		{"dotSqDiff", "fmla", 16, 57},
	} {
		for _, e := range []Elem{F32, F64} {
			loop, folds := hotLoop(assembly, c.kernel+e.Name, c.fold)
			if folds != c.folds || len(loop) != c.length {
				t.Errorf("%s%s has %d %s in %d instructions, not %d in %d", c.kernel, e.Name, folds, c.fold, len(loop), c.folds, c.length)
			}
			if i := slices.IndexFunc(loop, wasted.MatchString); i >= 0 {
				t.Errorf("the loop of %s%s has %s", c.kernel, e.Name, loop[i])
			}
		}
		row := fmt.Sprintf("| `%s` | %d | %d | %.2f |", c.kernel, c.length, c.folds, float64(c.length)/float64(c.folds))
		if !strings.Contains(page, row) {
			t.Errorf("docs/extending.md lacks the row %s", row)
		}
	}
}

// emitted returns a machine that has emitted body, outside any function.
func emitted(body func(a *arm64)) *arm64 {
	a := &arm64{arm64Function: arm64Function{changes: map[any]bool{}}}
	body(a)
	return a
}

func TestTheAllocatorFillsEveryRegisterAndThenRefuses(t *testing.T) {
	for _, n := range []int{len(allocatable), len(allocatable) + 1} {
		a := emitted(func(a *arm64) {
			var all []Int
			for i := range n {
				all = append(all, a.Var(i))
			}
			for _, r := range all {
				a.Do(Add, all[0], r)
			}
		})
		numbers, err := a.code.allocate(a.scalars)
		if fits := n <= len(allocatable); fits != (err == nil) || fits && !slices.Equal(numbers, allocatable) {
			t.Errorf("%d scalars at once: %v, %v", n, numbers, err)
		}
	}
}

func TestAScalarKeepsItsRegisterAroundALoop(t *testing.T) {
	var step, late, after Int
	a := emitted(func(a *arm64) {
		step = a.Var(8)
		sum := a.Var(0)
		repeat(a, a.Var(3), func() {
			a.Do(Add, sum, step)
			late = a.Var(1)
		})
		after = a.Var(sum)
	})
	numbers := must(a.code.allocate(a.scalars))
	if numbers[late.(gpr)] == numbers[step.(gpr)] || numbers[after.(gpr)] != numbers[step.(gpr)] {
		t.Errorf("%v should share with %v and not with %v: %v", step, after, late, numbers)
	}
}

func TestTheAllocatorRefusesAScalarThatMayBeUnset(t *testing.T) {
	a := emitted(func(a *arm64) {
		var r Int
		when(a, a.Var(0), Equal, 0, func() { r = a.Var(1) })
		a.Do(Add, r, 1)
	})
	if _, err := a.code.allocate(a.scalars); err == nil {
		t.Error("no error")
	}
}

func TestOnlyParametersThatNeverChangeLeaveALoop(t *testing.T) {
	a := emitted(func(a *arm64) {
		repeat(a, a.Var(3), func() { a.Do(Add, slot("moving"), slot("fixed")) })
	})
	a.code.hoist(a.changes)
	place := func(source slot) int {
		return slices.IndexFunc(a.code, func(in *instruction) bool { return in.source == source })
	}
	if top := a.code.labels()["l1"]; place("fixed") > top || place("moving") < top {
		t.Errorf("the loop starts at %d, with fixed at %d and moving at %d", top, place("fixed"), place("moving"))
	}
}
