first_python = $(firstword $(foreach name,$(1),$(if $(shell $(name) -c 'print(1)' 2>/dev/null),$(name))) python3)
# 3.13 comes last, since fairseq2 has no wheels for it.
PYTHON ?= $(call first_python,python3.11 python3.12 python3.13)
NEWEST_PYTHON ?= $(call first_python,python3.13 python3.12 python3.11)
NEWEST := .venv/newest
BIN := .venv/bin
UV := $(BIN)/uv --system-certs

SYSTEM := $(shell uname -sm)
ifeq ($(SYSTEM),Darwin x86_64)
$(error PyTorch has no build for Intel Macs. Use Linux or Apple silicon, in a terminal that is not under Rosetta)
endif
OLD_MACOS := $(if $(filter Darwin,$(SYSTEM)),$(filter 11.% 12.% 13.%,$(shell sw_vers -productVersion)))

.PHONY: setup demo study test bench bench-quick test-full test-newest lock readme

# All targets share .venv. A stamp says what it holds, and vouches for any lesser need too.
STAMP := .venv/installed
PINS := .venv/pins.txt
INSTALL := $(UV) pip install --python $(BIN)/python --constraints $(PINS)
INSTALLED := $(UV) pip freeze --quiet --python $(BIN)/python
COMMA := ,
OWN_BUILD := --torch-backend auto
IMPATIENTLY := UV_HTTP_RETRIES=0 UV_HTTP_CONNECT_TIMEOUT=3 UV_HTTP_TIMEOUT=5

# fairseq2's wheel links to the CUDA of torch's default build. Any other build has a "+" in its
# version, and would satisfy the pin, so it goes first, with its GPU libraries.
define install_with_sonar
	$(if $(OLD_MACOS),$(error SONAR's libraries need macOS 14 or later, and this is $(OLD_MACOS). `make demo` runs without them))
	@if $(INSTALLED) | grep -q '^torch==.*+'; then \
		$(INSTALLED) | grep -E '^(torch|nvidia-|[a-z-]*triton)' | cut -d= -f1 \
		| xargs $(UV) pip uninstall --python $(BIN)/python; fi
	$(INSTALL) --compile-bytecode --editable '.[sonar-space$(1)]'
	$(BIN)/python -m compileall -q src
	touch $@ $(addprefix $(STAMP)-,$(2))
endef

setup: $(STAMP)

$(STAMP): $(PINS)
	$(call install_with_sonar,$(COMMA)dev$(COMMA)bench,bench test study demo)

$(STAMP)-bench: $(PINS)
	$(call install_with_sonar,$(COMMA)bench,study demo)

$(STAMP)-test: $(PINS)
	$(call install_with_sonar,$(COMMA)dev,study demo)

$(STAMP)-study: $(PINS)
	$(call install_with_sonar,,demo)

# The build of torch that suits this machine, if its index answers and fairseq2 is not here.
$(STAMP)-demo: $(PINS)
	@if ! $(INSTALLED) | grep -q '^fairseq2' \
		&& $(IMPATIENTLY) $(INSTALL) $(OWN_BUILD) --dry-run --no-deps torch >/dev/null 2>&1; \
		then build='$(OWN_BUILD)'; fi; \
		$(INSTALL) $$build --compile-bytecode --editable .
	$(BIN)/python -m compileall -q src
	touch $@

# Each build of torch pins its own CUDA libraries exactly.
$(PINS): pyproject.toml envs/requirements.txt | $(BIN)/uv
	grep -v '^nvidia-' envs/requirements.txt > $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12), (3, 13)] and "Python 3.11, 3.12 or 3.13 is needed. Name it with: make PYTHON=/path/to/python")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

demo: $(STAMP)-demo
	$(BIN)/roundtrip-audit run --configfile workflow/configs/demo.yaml

study: $(STAMP)-study
	$(BIN)/roundtrip-audit run --cores 8

test: $(STAMP)-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not full"

# Measurements of accuracy, long simulations and long sequences of runs.
test-full: test test-newest
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m full

# The newest of every library, with no pins and no sonar-space. A test marked `full` runs a study there.
test-newest: | $(BIN)/uv
	$(UV) venv --clear --python $(NEWEST_PYTHON) $(NEWEST)
	$(UV) pip install --python $(NEWEST)/bin/python --reinstall-package roundtrip-audit '.[dev]'
	$(NEWEST)/bin/pytest --numprocesses 2 --dist loadgroup -m "not full" tests/models tests/gates \
		tests/codecs/test_seq2seq.py tests/codecs/test_translation.py tests/judges/test_local_judge.py

bench: $(STAMP)-bench
	PYTHONPATH=tests $(BIN)/python benchmarks/study.py
	PYTHONPATH=tests $(BIN)/python benchmarks/engine.py
	PYTHONPATH=tests $(BIN)/python benchmarks/scale.py
	PYTHONPATH=tests $(BIN)/python benchmarks/loops.py
	PYTHONPATH=tests $(BIN)/python benchmarks/decoder.py

bench-quick: $(STAMP)-bench
	PYTHONPATH=tests $(BIN)/python benchmarks/engine.py --quick

readme: $(STAMP)-test demo
	$(BIN)/python docs/refresh_readme.py out/demo

lock: | $(BIN)/uv
	$(UV) pip compile pyproject.toml --extra sonar-space --extra dev --extra bench --universal --python-version 3.11 --no-header --no-annotate --quiet --output-file envs/requirements.txt
