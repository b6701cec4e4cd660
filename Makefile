# Each target sets up what it needs. It takes Go, a C compiler, make and Python 3.11 or later.

PYTHON ?= python3
VENV ?= .venv
ARGS ?=
CUDA_TOOLS ?= build/cuda-tools
CUDA_ASSEMBLER ?= build/cuda-assembler

PY := $(VENV)/bin/python
PIP := $(PY) -m pip --quiet --disable-pip-version-check
GENERATOR := internal/simd/gen
STATICCHECK := build/tools/staticcheck-v0.8.2/staticcheck
ACTIONLINT := build/tools/actionlint-v1.7.12/actionlint
C_SOURCES := $(wildcard capi/front/*.c capi/front/*/*.c internal/*/*.c python/gokern/ext/*.c \
	python/gokern/torch/native/*.c tests/c/*.c bench/*.c)
C_SOURCES := $(filter-out capi/front/windows/% %_windows.c %_darwin.c,$(C_SOURCES))
WARNINGS := -Wall -Wextra -Werror

# $(call install,EXTRAS) builds in place. It always rebuilds, so nothing runs a stale library;
# Go's cache keeps that to seconds, and it needs no network once the extras are there.
install = $(PIP) install --no-build-isolation --editable '.$(1)'

# $(call requirements,KEYS) prints a list of pyproject.toml.
requirements = $(PY) -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")'

# Begins a command that changes the Go source.
in_a_copy = copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	cp -R go.mod go.sum *.go capi internal pkg "$$copy" && cd "$$copy"

.PHONY: build demo test test-torch test-all bench lint generate check-generated test-cross \
	test-bochs test-race test-pointers fuzz test-posix test-windows test-install test-torch-oldest \
	ptx test-cuda gpu-kit clean
.NOTPARALLEL:
.DEFAULT_GOAL := build

include python/wheels.mk

build: $(VENV)/ready
	$(call install)

demo: $(VENV)/ready
	$(call install,[demo])
	$(PY) -m bench --group demo

# OpenBLAS's threads spin after each expected value, on the cores that the other workers need.
test: $(VENV)/ready
	$(call install,[test])
	go test ./...
	OPENBLAS_NUM_THREADS=1 $(PY) -m pytest --ignore=tests/torch --numprocesses=auto --maxprocesses=4 \
		--dist=worksteal $(ARGS)

test-torch: $(VENV)/torch
	$(call install,[test])
	$(call install,[test-torch])
	$(PY) -m pytest tests/torch $(ARGS)

# The oldest release that pyproject.toml allows, from conda-forge, whose build needs no CUDA.
test-torch-oldest: $(VENV)/ready build/torch-oldest/ready
	$(call install)
	PYTHONPATH=$(CURDIR)/python build/torch-oldest/bin/python -m pytest $(ARGS) \
		$(addprefix tests/torch/,test_versions.py test_dropins.py test_autograd.py)

build/torch-oldest/ready: pyproject.toml
	rm -rf $(@D)
	$(call conda,$(@D),python=3.11 numpy pytest hypothesis ml_dtypes \
		"pytorch=$$(sed -n 's/^torch = \["torch>=\(.*\)"\]/\1/p' pyproject.toml).*=cpu_generic*")
	touch $@

test-all: test test-torch

# The fuzzer's seeded cases are among the tests. `make fuzz` searches on from them.
test-race:
	go test -race -short ./...

# In a copy where all pointer arithmetic is checked: see internal/testkit/inbounds.
test-pointers:
	$(in_a_copy) && grep -rlF 'unsafe.Add(' pkg internal --exclude-dir=testkit --exclude-dir=gen --exclude='*_test.go' | \
		xargs sed -i -e 's/unsafe\.Add(/inbounds.Add(/g' -e '$$a var _ unsafe.Pointer' \
			-e 's|^package .*|&; import "gokern/internal/testkit/inbounds"|' && \
	go test -trimpath -vet=off $(or $(ARGS),-short) ./...

fuzz:
	go test ./capi -run '^$$' -fuzz FuzzCalls -fuzztime $(or $(ARGS),60s) -fuzzminimizetime 0
	go test ./capi -run '^$$' -fuzz FuzzTables -fuzztime $(or $(ARGS),60s) -fuzzminimizetime 0

# The peers come first, since one that has no wheel needs the isolated build that gokern does without.
bench: $(VENV)/ready
	$(call requirements,["project"]["optional-dependencies"]["bench"]) > $(VENV)/bench-requirements.txt
	$(PIP) install --requirement $(VENV)/bench-requirements.txt
	$(call install)
	$(PY) -m bench $(ARGS)

lint: $(VENV)/ready $(STATICCHECK) $(ACTIONLINT)
	$(call install,[lint])
	@unformatted=$$(gofmt -l *.go capi internal pkg) && test -z "$$unformatted" || \
		{ echo "gofmt would change:" $$unformatted; exit 1; }
	go vet ./...
	$(STATICCHECK) ./...
	cd $(GENERATOR) && go vet ./... && $(CURDIR)/$(STATICCHECK) ./...
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(ACTIONLINT) .github/workflows/*.yml
	python=$$($(PY) -c 'import sysconfig; print(sysconfig.get_path("include"))') && \
	numpy=$$($(PY) -c 'import numpy; print(numpy.get_include())') && \
	for source in $(C_SOURCES); do \
		$(CC) -O2 $(WARNINGS) -Icapi -isystem "$$python" -isystem "$$numpy" \
			-DPy_LIMITED_API=0x030B0000 -DGK_VERSION='""' -DGK_KERNELS='""' -c $$source -o /dev/null || exit 1; \
	done

generate:
	go generate ./...

# Generates in a copy, so the verdict does not depend on git or change the tree.
check-generated:
	$(in_a_copy) && go generate ./... && \
	{ diff -rq internal $(CURDIR)/internal && diff -rq capi $(CURDIR)/capi || \
		{ echo "Generated code is out of date: run make generate."; exit 1; }; }

# For an x86-64 host with Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
ARM64_CC ?= aarch64-linux-gnu-gcc
ARM64_RUN ?= qemu-aarch64 -L /usr/aarch64-linux-gnu
ARM64 := GOARCH=arm64 CGO_ENABLED=1 CC=$(ARM64_CC)
LIMIT := timeout 600

# $(call abi_test,DIRECTORY,COMPILER) builds tests/c/abi.c against the libraries in DIRECTORY.
abi_test = $(2) -O2 $(WARNINGS) -I$(1)/include tests/c/abi.c -L$(1) -lgokern -lm \
	-Wl,-rpath,'$$ORIGIN' -o $(1)/abi

test-cross:
	go test -C $(GENERATOR) -count=1 ./...
	$(ARM64) CFLAGS=-Werror $(PYTHON) capi/front/recipe.py build/arm64
	$(call abi_test,build/arm64,$(ARM64_CC))
	$(ARM64) go test -short -exec '$(ARM64_RUN)' ./...
	EXPECTED_ISA=neon $(LIMIT) $(ARM64_RUN) build/arm64/abi
	$(PYTHON) capi/front/recipe.py build/amd64
	$(call abi_test,build/amd64,$(CC))
	EXPECTED_ISA=portable $(LIMIT) qemu-x86_64 -cpu Nehalem build/amd64/abi
	EXPECTED_ISA=avx2 $(LIMIT) qemu-x86_64 -cpu Nehalem,+xsave,+avx,+avx2,+fma,+f16c,+bmi1,+bmi2,+abm,+movbe build/amd64/abi

# The avx512 kernels, for a host that cannot run them. ARGS selects among the tests.
test-bochs:
	tests/bochs/run build/bochs '$(or $(ARGS),.)'

# The code of macOS, which is plain POSIX, on Linux. It leaves the usual build in place.
test-posix: $(VENV)/ready
	go vet -tags gokern_posix ./...
	go test -tags gokern_posix -short ./pkg/parallel ./capi
	GOKERN_SYSTEM=posix $(call install,[test])
	GOKERN_SYSTEM=posix $(PY) -m pytest tests/host tests/c tests/project/test_selfcheck.py $(ARGS); \
		status=$$? && $(call install) && exit $$status

WINE := env WINEPREFIX=$(CURDIR)/build/wine $(CURDIR)/tests/wine/run
WINE_PYTHON := $(WINE) $(WINDOWS_PYTHON)/python.exe
WINDOWS_PACKAGES := $(WINDOWS_PYTHON)/Lib/site-packages

# The Windows wheel in Windows's own CPython. For Debian's wine and wine64.
# Go cannot empty a directory under Wine 8, so a Go test that writes a file fails as it cleans up.
test-windows: windows-wheel $(WINDOWS_PACKAGES)/ready
	$(WINDOWS) go vet ./...
	$(WINDOWS) go test -short -skip 'SavedAndLoaded|GeometriesHold' -p 1 -exec '$(WINE)' . ./pkg/parallel ./capi
	$(WINE_PYTHON) -m pip install --quiet --no-index --no-deps --force-reinstall $(ABI3_WHEEL)-win_amd64.whl
	$(WINE_PYTHON) -m gokern
	$(WINDOWS_CC) -O2 $(WARNINGS) -I$(WINDOWS_PACKAGES)/gokern/include tests/c/abi.c \
		$(WINDOWS_PACKAGES)/gokern/gokern.lib -o build/abi.exe
	WINEPATH=$(abspath $(WINDOWS_PACKAGES))/gokern $(WINE) build/abi.exe
	$(WINE_PYTHON) -m pytest -p no:cacheprovider --ignore=tests/torch -o faulthandler_timeout=240 \
		-o faulthandler_exit_on_timeout=true $(or $(ARGS),--effort=0.1 --ignore=tests/project/test_isas.py tests)

# pip judges a requirement's conditions by the system that it runs on, so Windows's own are named.
# conda has put a pip in lib, where Linux would look.
$(WINDOWS_PACKAGES)/ready: pyproject.toml tests/wine/sitecustomize.py | $(WINDOWS_PYTHON)/ready
	rm -rf $(@D) $(WINDOWS_PYTHON)/lib
	$(call requirements,["project"]["optional-dependencies"]["test"]) > $(WINDOWS_PYTHON)/test.txt
	$(call install_for,win_amd64,$(@D)) --requirement $(WINDOWS_PYTHON)/test.txt pip cffi colorama tzdata
	cp tests/wine/sitecustomize.py $(@D)
	touch $@

# For an x86-64 host with Git, micromamba and qemu-user.
test-install: dist
	$(PIP) install pytest ml_dtypes
	$(PY) -m pytest tests/install $(ARGS)

NVRTC := $(CUDA_TOOLS)/lib/libnvrtc.so.12

ptx: $(NVRTC)
	$(PYTHON) pkg/cuda/kernels/compile.py $(CUDA_TOOLS) $(ARGS)

# Needs no GPU, but g++ 12 or later on x86-64, and micromamba.
test-cuda: $(VENV)/torch $(NVRTC) $(CUDA_ASSEMBLER)/bin/nvdisasm
	$(PYTHON) pkg/cuda/kernels/compile.py $(CUDA_TOOLS) --check
	$(call install,[test])
	CUDA_TOOLS=$(abspath $(CUDA_TOOLS)) CUDA_ASSEMBLER=$(abspath $(CUDA_ASSEMBLER)) \
		GOKERN_TEST_CUDA=standin $(PY) -m pytest tests/cuda $(ARGS)

# One folder, for a machine that has a GPU but no Go and no network.
gpu-kit: linux-wheels
	rm -rf build/gpu-kit
	$(PY) tests/cuda/kit/pack.py $(ABI3_WHEEL)-manylinux*$(shell uname -m).whl build/gpu-kit

# $(call conda,PREFIX,PACKAGES). Runs share a package cache, so they take turns, as in tests/install.
conda = flock $(or $(shell command -v micromamba),$(error This target needs micromamba)) \
	micromamba create --yes --quiet --prefix $(abspath $(1)) --override-channels \
	--channel conda-forge $(2)

$(NVRTC):
	$(call conda,$(CUDA_TOOLS),cuda-version=12.0 cuda-nvrtc cuda-cudart-dev_linux-64)

# CUDA 12.9 is the last to assemble for Pascal, and it knows Blackwell.
$(CUDA_ASSEMBLER)/bin/nvdisasm:
	$(call conda,$(CUDA_ASSEMBLER),cuda-version=12.9 cuda-nvcc-tools cuda-nvdisasm)

clean:
	rm -rf build dist python/*.egg-info python/gokern/*.so python/gokern/*.dylib \
		python/gokern/torch/*.so python/gokern/include

$(VENV)/ready: pyproject.toml
	test -x $(PY) || $(PYTHON) -m venv $(VENV)
	$(call requirements,["build-system"]["requires"]) > $(VENV)/build-requirements.txt
	$(PIP) install --requirement $(VENV)/build-requirements.txt
	touch $@

# PyTorch without Triton, a gigabyte that only GPUs use. Its default build cannot be imported
# without the CUDA libraries; TORCH_INDEX may name an index of CPU builds, which need none.
$(VENV)/torch: $(VENV)/ready
	$(PIP) install --no-deps $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) torch
	$(PY) -c 'from importlib.metadata import requires; \
		print(*(r for r in requires("torch") if not r.startswith("triton")), sep="\n")' \
		> $(VENV)/torch-requirements.txt
	$(PIP) install --no-warn-conflicts --requirement $(VENV)/torch-requirements.txt
	touch $@

$(STATICCHECK):
	GOBIN=$(CURDIR)/$(@D) go install honnef.co/go/tools/cmd/staticcheck@v0.8.2

$(ACTIONLINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
