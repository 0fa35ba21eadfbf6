# Each target installs what it needs into a virtual environment of its own. ARGS goes to the program that it runs:
#
#   make demo ARGS="--data path/to/fashion-mnist"
#   make test ARGS="tests/autograd -x"
#   make bench ARGS="resnet --contenders tenon,torch"

PYTHON ?= python3
ARGS ?=
# The slow tests lie together, so a worker that is handed them ahead would finish long after the others.
PARALLEL = --numprocesses auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-hosts oracle fuzz soak check-onnx bench bench-ops bench-mxnet lint docs clean
.PRECIOUS: .venv-%/installed

demo: .venv-examples/installed
	.venv-examples/bin/python examples/digits.py $(ARGS)

test: .venv-test/installed
	.venv-test/bin/python -m pytest $(PARALLEL) $(ARGS)

.PHONY: test-arm guard-pages edges ulps
# ARM_PYTHON runs an ARM64 Python, under qemu-user for instance, that has Tenon's dependencies, pytest and hypothesis.
test-arm:
	$(if $(ARM_PYTHON),,$(error Set ARM_PYTHON to a Python for ARM64: see docs/contributing.md))
	PYTHONPATH=src $(ARM_PYTHON) -m pytest --verbose @tests/kernels/arm_sample.txt $(ARGS)

guard-pages: .venv-test/installed
	TENON_TEST_THOROUGH=1 .venv-test/bin/python -m pytest tests/kernels $(PARALLEL) $(ARGS)

# It needs 10 GB of free memory.
edges: .venv-test/installed
	TENON_TEST_THOROUGH=1 .venv-test/bin/python -m pytest $(addprefix tests/numerics/,test_edges.py long_sums.py huge_tensors.py) $(ARGS)

ulps: .venv-test/installed
	.venv-test/bin/python -m tests.numerics.ulps $(ARGS)

# It makes two network namespaces, so it needs root.
test-hosts: .venv-test/installed
	.venv-test/bin/python -m scripts.two_hosts $(ARGS)

oracle: .venv-oracle/installed
	.venv-oracle/bin/python -m pytest $(wildcard tests/oracle/test_*.py) $(PARALLEL) $(ARGS)

.PHONY: programs
# Five PyTorch and MXNet programs, unedited, eagerly and compiled.
programs: .venv-test/installed
	TENON_TEST_COMPILED_PROGRAMS=1 .venv-test/bin/python -m pytest tests/examples/test_programs.py $(ARGS)

check-onnx: .venv-test/installed
	.venv-test/bin/python -m scripts.check_onnx $(ARGS)

# ARGS is the range of seeds.
fuzz: .venv-oracle/installed
	.venv-oracle/bin/python -m tests.fuzz.hunt $(or $(ARGS),0 100000)

.PHONY: fuzz-formats
# ARGS gives the seconds for each parser, 300 by default, and may then name parsers.
fuzz-formats: .venv-fuzz/installed
	.venv-fuzz/bin/python -m scripts.fuzz_formats $(ARGS)

soak: .venv-test/installed
	.venv-test/bin/python -m scripts.soak $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

bench-ops: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks operators --rounds 3 --seconds 0.2 $(ARGS)

# ARGS names a folder of checkpoints, and a Python that has MXNet 1.9.1.
bench-mxnet: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.mxnet_race $(ARGS)

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy

docs: .venv-docs/installed
	.venv-docs/bin/mkdocs build --strict $(ARGS)

clean:
	rm -rf .venv-* site

# The stem names an extra in pyproject.toml.
.venv-%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Tenon needs Python 3.11 or newer: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$*]"
	@touch $@
