"""Reading the machine code that the kernels assemble to.

``python tests/cuda/sass.py [FILTER]`` prints the counts that test_static_kernels.py holds.
"""

import gzip
import hashlib
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULES = {
    path.name.removesuffix(".ptx.gz"): path
    for path in sorted((ROOT / "pkg/cuda/kernels/ptx").glob("*.ptx.gz"))
}
TOOLS = Path(os.environ.get("CUDA_ASSEMBLER", ROOT / "build/cuda-assembler"), "bin")

_ARITHMETIC = re.compile(r"([FD](ADD|MUL|FMA|SETP?|SEL|MNMX)|LOP3)\b")  # LOP3 copies signs


@dataclass(frozen=True)
class Instruction:
    operation: str
    operands: str

    def registers(self):
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]


@dataclass(frozen=True)
class Kernel:
    registers: int
    local_bytes: int
    code: list[Instruction]
    loops: list[list[Instruction]]
    """Those with no other loop inside."""

    def tile_loop(self):
        """The loop over the coordinates in shared memory."""
        reading = [loop for loop in self.loops if count(loop, "LDS") and not count(loop, "ST")]
        return max(reading, key=arithmetic)


def count(code, prefix):
    return sum(instruction.operation.startswith(prefix) for instruction in code)


def arithmetic(code):
    return sum(bool(_ARITHMETIC.match(instruction.operation)) for instruction in code)


def loads_in_flight(code):
    """The most loads from device memory that have started, and whose values are not yet used."""
    most, pending = 0, []
    for instruction in code:
        registers = instruction.registers()
        is_load = instruction.operation.startswith("LDG")
        pending = [load for load in pending if load.isdisjoint(registers[is_load:])]
        if is_load:
            words = 4 if ".128" in instruction.operation else 1 + (".64" in instruction.operation)
            pending.append(set(range(registers[0], registers[0] + words)))
            most = max(most, len(pending))
    return most


def ptx(name):
    return gzip.decompress(MODULES[name].read_bytes())


def _run(tool, *arguments):
    done = subprocess.run([TOOLS / tool, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def assemble(name, architecture, *, disassemble=False):
    """What the tools say of a module. That is kept beside them until the module changes."""
    text = ptx(name)
    digest = hashlib.sha256(text).hexdigest()[:16]
    kept = TOOLS.parent / "assembled" / f"{name}-{architecture}-{disassemble:d}-{digest}.txt"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        source, binary = kept.with_suffix(".ptx"), kept.with_suffix(".cubin")
        source.write_bytes(text)
        said = _run("ptxas", "-v", f"-arch={architecture}", source, "-o", binary)
        kept.write_text(said + (_run("nvdisasm", "-c", binary) if disassemble else ""))
        source.unlink()
        binary.unlink()
    return kept.read_text()


def parse(listing):
    code, labels, spans = [], {}, []
    for line in listing.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(code)
        elif found := re.match(r"\s*/\*[0-9a-f]+\*/\s+(?:@!?U?P\w+ )?([\w.]+)(.*);", line):
            code.append(Instruction(*found.groups()))
            target = re.search(r"\.L_x_\d+", found[2])
            if found[1].startswith("BRA") and target[0] in labels:
                spans.append((labels[target[0]], len(code)))
    inner = [
        code[start:end]
        for start, end in spans
        if not any(start <= a and b <= end and (a, b) != (start, end) for a, b in spans)
    ]
    registers = int(re.search(r"Used (\d+) registers", listing)[1])
    local = re.findall(r"(\d+) bytes (?:stack frame|spill)", listing)
    return Kernel(registers, sum(map(int, local)), code, inner)


def kernel(name, architecture="sm_90"):
    return parse(assemble(name, architecture, disassemble=architecture == "sm_90"))


def main(pattern=""):
    print(f"{'kernel':34}   PTX  registers  instructions  loads in flight  tile loop  arithmetic")
    for name in filter(re.compile(pattern).search, MODULES):
        k = kernel(name)
        row = f"{name:34}{len(ptx(name)) // 1000:3} KB{k.registers:11}{len(k.code):14}"
        row += f"{loads_in_flight(k.code):17}"
        if re.match("cdist|search|gradient|product_tiles", name):
            row += f"{len(k.tile_loop()):11}{arithmetic(k.tile_loop()):12}"
        print(row + f"  {k.local_bytes} bytes spilled" * bool(k.local_bytes), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
