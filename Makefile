# A thin layer over CMake. demo, test, lint and bench first install what they lack.

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
PYTHON = PYTHONPATH=tests/rigs python3 -B
PRESETS = release asan tsan

.PHONY: all install demo test lint format bench clean $(PRESETS)
.NOTPARALLEL:

all: release

$(PRESETS):
	@scripts/install-packages build
	cmake --preset $@ --log-level=WARNING
	cmake --build --preset $@ --parallel $(JOBS)

install: release
	cmake --install build/release --prefix "$(PREFIX)"

demo:
	@scripts/install-packages build mpi
	@$(MAKE) --no-print-directory release
	@$(PYTHON) bench/demo.py

test:
	@scripts/install-packages build mpi hosts test
	@scripts/install-mpis
	@$(MAKE) --no-print-directory $(PRESETS)
	ctest --preset asan --parallel $(JOBS)
	ctest --preset tsan --parallel $(JOBS)
	ctest --preset release

lint:
	@scripts/install-packages build mpi test lint
	@scripts/lint

format:
	@scripts/install-packages lint
	@scripts/lint --fix

# Options go in ARGS; make bench ARGS=--help lists them.
bench:
	@scripts/install-packages build mpi hosts
	@scripts/install-mpis
	@$(MAKE) --no-print-directory release
	@$(PYTHON) bench/bench.py $(ARGS)

clean:
	rm -rf build
