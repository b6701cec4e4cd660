# The part of the Makefile that builds the sdist and, on x86-64 Linux, the wheels of every system.
# It needs micromamba, and Debian's gcc-mingw-w64-x86-64-win32.

.PHONY: dist sdist linux-wheels windows-wheel macos-wheels

VERSION := $(shell cat capi/VERSION)
SDIST := dist/gokern-$(VERSION).tar.gz
ABI3_WHEEL := dist/gokern-$(VERSION)-cp311-abi3

# $(call wheel,PYTHON,PLATFORM) builds from the sdist, which proves that whole.
wheel = $(1) -m pip --quiet --disable-pip-version-check wheel --no-deps --no-cache-dir \
	--config-settings=--build-option=--plat-name=$(2) --wheel-dir dist $(SDIST)

dist: linux-wheels windows-wheel macos-wheels
	$(PY) -m abi3audit --strict --summary $(ABI3_WHEEL)-*.whl

sdist: $(VENV)/ready
	$(call install,[dist])
	rm -rf dist
	$(PY) -m build --no-isolation --quiet --sdist

# ---- Linux: compilers for glibc 2.28, and the Pythons whose headers the wheels are built with ----

MANYLINUX := build/manylinux
FREE_THREADED := build/free-threaded

# $(call linux_wheel,PYTHON_PREFIX,MACHINE,GOARCH)
linux_wheel = GOARCH=$(3) CC=$(abspath $(MANYLINUX))/bin/$(2)-conda-linux-gnu-gcc \
	$(call wheel,$(1)/bin/python,manylinux_2_28_$(2))

linux-wheels: sdist $(MANYLINUX)/ready $(FREE_THREADED)/ready
	$(call linux_wheel,$(MANYLINUX),x86_64,amd64)
	$(call linux_wheel,$(MANYLINUX),aarch64,arm64)
	$(call linux_wheel,$(FREE_THREADED),$(shell uname -m),)
	for wheel in dist/*manylinux*.whl; do \
		$(PY) -m auditwheel show --json $$wheel | grep -E '"overall_tag": "manylinux_2_(17|2[0-8])_' || \
			{ $(PY) -m auditwheel show $$wheel; echo "$$wheel needs more than its tag says."; exit 1; }; \
	done

# conda's compilers would write their own directory into each library's search path.
$(MANYLINUX)/ready:
	$(call conda,$(@D),python=3.11 pip $(foreach target,64 aarch64, \
		gcc_impl_linux-$(target)=14 sysroot_linux-$(target)=2.28))
	sed -i 's/%{!static:-rpath [^}]*}//' $(@D)/lib/gcc/*/*/specs
	touch $@

$(FREE_THREADED)/ready:
	$(call conda,$(@D),python=3.14 python-freethreading pip)
	touch $@

# ---- The other systems: build/python/PLATFORM has their Python and NumPy, for the headers ----

CONDA_PLATFORM_win_amd64 := win-64
CONDA_PLATFORM_macosx_12_0_arm64 := osx-arm64
CONDA_PLATFORM_macosx_12_0_x86_64 := osx-64

# $(call install_for,PLATFORM,DIRECTORY) begins a command that installs another system's packages.
install_for = $(PIP) install --no-compile --no-warn-conflicts --only-binary=:all: \
	--python-version 3.11 --platform $(1) --target $(2)

.PRECIOUS: build/python/%/ready
build/python/%/ready: | $(VENV)/ready
	rm -rf $(@D)
	$(call conda,$(@D),--platform $(CONDA_PLATFORM_$*) $(if $(filter mac%,$*),--no-deps) python=3.11)
	$(call install_for,$*,$(@D)/headers) numpy
	touch $@

# $(call foreign_wheel,PLATFORM,PYTHON_HEADERS). No other check compiles this C, hence -Werror.
foreign_wheel = CFLAGS='-Werror $(addprefix -I$(CURDIR)/build/python/$(1)/,$(2) headers/numpy/_core/include)' \
	$(call wheel,$(PY),$(1)) --no-build-isolation

WINDOWS_CC ?= x86_64-w64-mingw32-gcc
WINDOWS := GOOS=windows GOARCH=amd64 CGO_ENABLED=1 CC=$(WINDOWS_CC)
WINDOWS_PYTHON := build/python/win_amd64

windows-wheel: sdist $(WINDOWS_PYTHON)/ready
	$(WINDOWS) LDFLAGS=-L$(abspath $(WINDOWS_PYTHON))/libs $(call foreign_wheel,win_amd64,include)

# Zig is the compiler, and describes libSystem without Apple's SDK. sigtool is the `codesign`.
MACOS_TOOLS := $(CURDIR)/build/macos-tools

# $(call macos_wheel,MACHINE,ZIG_MACHINE,GOARCH)
macos_wheel = GOOS=darwin GOARCH=$(3) PATH="$$PATH:$(MACOS_TOOLS)/bin" \
	CC='$(MACOS_TOOLS)/ziglang/zig cc -target $(2)-macos.12.0 -F$(MACOS_TOOLS)/stubs -L$(MACOS_TOOLS)/stubs -Wno-unused-command-line-argument' \
	$(call foreign_wheel,macosx_12_0_$(1),include/python3.11)

macos-wheels: sdist $(MACOS_TOOLS)/ready $(foreach cpu,arm64 x86_64,build/python/macosx_12_0_$(cpu)/ready)
	$(call macos_wheel,arm64,aarch64,arm64)
	$(call macos_wheel,x86_64,x86_64,amd64)

# Go asks for two libraries that gokern never calls. These describe them as empty, so the linker
# drops them, and would fail if anything did call them.
# $(call empty_library,INSTALL_NAME)
empty_library = printf '%s\n' '--- !tapi-tbd' 'tbd-version: 4' \
	'targets: [arm64-macos, x86_64-macos]' 'install-name: $(1)' '...'

$(MACOS_TOOLS)/ready: | $(VENV)/ready
	rm -rf $(@D)
	$(call conda,$(@D),sigtool cctools_impl_osx-64)
	$(PIP) install --target $(@D) ziglang==0.17.1
	mkdir -p $(@D)/stubs/CoreFoundation.framework
	$(call empty_library,/usr/lib/libresolv.9.dylib) > $(@D)/stubs/libresolv.tbd
	$(call empty_library,/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation) \
		> $(@D)/stubs/CoreFoundation.framework/CoreFoundation.tbd
	touch $@
