"""What is in each wheel, and what its libraries ask of the system. None of them is run here."""

import hashlib
import re
import struct
import zipfile

import pytest
from environment import VERSION, built
from processes import ROOT, run

LLVM = ROOT / "build/macos-tools/bin"
HEADER = (ROOT / "capi/gokern.h").read_text()
C_API = set(re.findall(r"^GK_API \w+ (gk_\w+)\(", HEADER, re.MULTILINE))


def unpack(tags, libraries, directory):
    """Check that the wheel has the sources, the data and just these libraries."""
    with zipfile.ZipFile(built(f"gokern-{VERSION}-{tags}.whl")) as archive:
        archive.extractall(directory)
        files = set(archive.namelist())
    sources = {str(path.relative_to(ROOT / "python")) for path in ROOT.glob("python/**/*.py")}
    data = ["_core.pyi", "include/gokern.h", "py.typed", "pytensor/multiply.c"]
    assert files >= sources | {f"gokern/{name}" for name in data}
    assert {name.split("/")[0] for name in files} == {"gokern", f"gokern-{VERSION}.dist-info"}
    assert f"gokern-{VERSION}.dist-info/licenses/LICENSE" in files
    binaries = {name for name in files if name.endswith((".so", ".dylib", ".dll", ".pyd", ".lib"))}
    assert binaries == {f"gokern/{name}" for name in libraries}
    return directory / "gokern"


def test_the_sdist_has_no_binaries():
    names = run(["tar", "-tf", built("*.tar.gz")]).split()
    assert f"gokern-{VERSION}/go.sum" in names and not [n for n in names if n.endswith(".so")]


@pytest.mark.parametrize(
    ("tags", "suffix"),
    [
        ("cp311-abi3-manylinux_2_28_x86_64", "abi3"),
        ("cp311-abi3-manylinux_2_28_aarch64", "abi3"),
        ("cp314-cp314t-manylinux_2_28_x86_64", "cpython-314t-x86_64-linux-gnu"),
    ],
)
def test_linux(tags, suffix, tmp_path):
    search_paths = {
        f"_core.{suffix}.so": ["$ORIGIN"],
        f"torch/_native.{suffix}.so": ["$ORIGIN/.."],
        "libgokern.so": [],
        "libgokern_go.so": [],
    }
    package = unpack(tags, search_paths, tmp_path)
    for library, search_path in search_paths.items():
        linkage = run(["readelf", "--dynamic", package / library])
        assert re.findall(r"PATH\).*\[(.*)\]", linkage) == search_path
        assert "libpython" not in linkage


def test_windows(tmp_path):
    system = {"kernel32.dll", "msvcrt.dll"}  # part of Windows, unlike MinGW's DLLs
    imports_and_exports = {
        "_core.pyd": (system | {"python3.dll", "libgokern.dll"}, {"PyInit__core"}),
        "libgokern.dll": (system, C_API),
        "libgokern_go.dll": (system, {"gokern_enter", "gokern_thread_admitted"}),
    }
    package = unpack("cp311-abi3-win_amd64", [*imports_and_exports, "gokern.lib"], tmp_path)
    for library, (imports, exports) in imports_and_exports.items():
        listing = run(
            [LLVM / "llvm-readobj", "--coff-imports", "--coff-exports", package / library]
        )
        assert "Arch: x86_64" in listing
        assert set(re.findall(r"import \{\n +name: (\S+)", listing.lower())) == imports
        assert set(re.findall(r"Ordinal: \d+\n +Name: (?!_cgo)(\S+)", listing)) == exports


def assert_signed_ad_hoc(binary, start):
    """Check the signature as the kernel does: its code directory hashes every page before it."""
    magic, _, count = struct.unpack_from(">III", binary, start)
    assert magic == 0xFADE0CC0
    directory = start + dict(struct.iter_unpack(">II", binary[start + 12 :][: 8 * count]))[0]
    magic, flags, hashes, pages, signed, hash_type, page_bits = struct.unpack_from(
        ">I8xII8xIIxBxB", binary, directory
    )
    ad_hoc, sha256, page = 2, 2, 1 << page_bits
    assert (magic, flags & ad_hoc, signed, hash_type) == (0xFADE0C02, ad_hoc, start, sha256)
    digests = [hashlib.sha256(binary[at : min(at + page, signed)]) for at in range(0, signed, page)]
    assert binary[directory + hashes :][: 32 * pages] == b"".join(d.digest() for d in digests)


@pytest.mark.parametrize("cpu", ["arm64", "x86_64"])
def test_macos(cpu, tmp_path):
    system = "/usr/lib/libSystem.B.dylib"
    needs_and_exports = {
        "_core.abi3.so": ({system, "@rpath/libgokern.dylib"}, {"PyInit__core"}),
        "libgokern.dylib": ({system}, C_API),
        "libgokern_go.dylib": ({system}, {"gokern_enter", "gokern_abandon"}),
    }
    package = unpack(f"cp311-abi3-macosx_12_0_{cpu}", needs_and_exports, tmp_path)
    for library, (needs, exports) in needs_and_exports.items():
        path, is_extension = package / library, library.startswith("_core")
        headers = run([LLVM / "llvm-objdump", "--macho", "--private-headers", path])

        def values(command, field, headers=headers):
            return re.findall(rf"cmd {command}\n(?: .*\n)*? +{field} (\S+)", headers)

        assert re.search(rf"MH_MAGIC_64 +{cpu.upper()} ", headers)
        assert values("LC_BUILD_VERSION", "minos") == ["12.0"]
        assert values("LC_ID_DYLIB", "name") == [f"@rpath/{library}"]
        assert set(values("LC_LOAD_DYLIB", "name")) == needs
        assert values("LC_RPATH", "path") == ["@loader_path"] * is_extension
        assert_signed_ad_hoc(path.read_bytes(), *map(int, values("LC_CODE_SIGNATURE", "dataoff")))
        # Given an entry point that does not exist, Go's linker silently leaves out this section.
        assert is_extension or "sectname __mod_init_func" in headers

        offered = run([LLVM / "llvm-objdump", "--macho", "--exports-trie", path])
        assert set(re.findall(r" _(\w+)$", offered, re.MULTILINE)) >= exports
        # The linker has found every other symbol in libSystem, or in libgokern.
        symbols = run([LLVM / "llvm-objdump", "--macho", "--bind", "--lazy-bind", path])
        unbound = re.findall(r"flat-namespace +(\S+)", symbols)
        assert bool(unbound) == is_extension
        assert [name for name in unbound if not re.match("__?Py", name)] == []
