# Shortcuts that install what they need on Debian 12, and then call CMake and the test runners.
#
#   make demo         build, and run the bundled digit classifier
#   make test         build everything, and run the C and Python tests
#   make deb          the Debian package, in dist/
#   make wheel        the Python wheel, in dist/
#   make format       format the C and Python code
#   make lint         formatting, static checks and the direction of includes
#   make sanitize     the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make fuzz         replay the fuzzers' finds, and fuzz each target for FUZZ_SECONDS
#   make test-threads eight threads on one model, under ThreadSanitizer
#   make coverage     the lines of src/ that the tests run; at least 90%
#   make test-arm     the NEON kernels and the demo, under qemu
#   make test-avx512  the AVX-512 kernels on a CPU without them, under SIMDe (needs micromamba)
#   make test-loops   the hot loops under GCC and Clang: no spills, and NEON near its peak
#   make test-wheel   the wheel, and pip from git, each in a new environment
#   make test-slow    large trained models from Hugging Face (needs micromamba)
#   make bench        Linnet beside its peers; BENCH="--quick model.onnx" chooses on what

TOOL_PACKAGES = gcc libc6-dev cmake ninja-build
BUILD_PACKAGES = $(TOOL_PACKAGES) libjpeg-dev libpng-dev libexif-dev ocl-icd-opencl-dev
ARMNN_PACKAGES = g++ libarmnn-dev libarmnn-cpuref-backend22
DEB_PACKAGES = dpkg-dev file
WHEEL_PACKAGES = $(BUILD_PACKAGES) python3-dev python3-venv
TEST_PACKAGES = $(WHEEL_PACKAGES) $(DEB_PACKAGES) libcmocka-dev pkg-config pocl-opencl-icd \
                fish git graphviz groff-base zsh $(ARMNN_PACKAGES)
LINT_PACKAGES = clang-format clang-tidy
ARM_PACKAGES = $(TOOL_PACKAGES) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user

VENV = build/venv
PYTHON = $(VENV)/bin/python
PYTEST = $(PYTHON) -m pytest
ON_ALL_CORES = --numprocesses=auto --maxprocesses=8 --dist=loadfile --durations=10
BENCH = standard
FUZZ_SECONDS = 5
SEEDS = build/fuzz/corpus
LIST_C_FILES = find $(wildcard cli delegate examples include python src tests) -name '*.[ch]' \
               -o -name '*.cl' -o -name '*.cpp'
DEMO = run examples/digits/digits.onnx -i examples/digits/seven.png --range 0..1 \
       --top 3 --labels examples/digits/labels.txt

.PHONY: release demo deb wheel test-build test format lint sanitize bench clean
.PHONY: fuzz test-threads coverage
.PHONY: test-arm test-avx512 test-loops test-wheel test-slow

release:
	@scripts/need-packages $(BUILD_PACKAGES)
	cmake --preset release
	cmake --build build/release

demo: release
	build/release/cli/linnet $(DEMO)

deb: release
	@scripts/need-packages $(DEB_PACKAGES)
	cd build/release && cpack
	install -D -m 644 -t dist build/release/linnet_*.deb

# The OpenCL loader stays outside, since it must be the one that knows the machine's drivers.
wheel: $(VENV)/has-wheel
	@scripts/need-packages $(WHEEL_PACKAGES)
	rm -rf build/unrepaired dist/*.whl
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir build/unrepaired -C build-dir=build/wheel \
	  -C cmake.define.LINNET_PICTURES=ON -C cmake.define.CMAKE_REQUIRE_FIND_PACKAGE_OpenCL=ON \
	  -C 'cmake.define.LINNET_BUNDLED=libjpeg62-turbo;libpng16-16;libexif12' .
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --exclude libOpenCL.so.1 --wheel-dir dist \
	  build/unrepaired/*.whl

$(PYTHON):
	@scripts/need-packages python3-venv
	python3 -m venv $(VENV)

# Each of pyproject.toml's dependency groups is installed once, and again when that file changes.
.PRECIOUS: $(VENV)/has-%
$(VENV)/has-%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet 'pip>=25.1'
	$(PYTHON) -m pip install --quiet --group $*
	@touch $@

# $(call build_with_tests,PRESET)
define build_with_tests
	@scripts/need-packages $(TEST_PACKAGES)
	cmake --preset $1 -DPython_EXECUTABLE=$(abspath $(PYTHON))
	cmake --build build/$1
endef

test-build: $(VENV)/has-test
	$(call build_with_tests,test)

test: test-build
	ctest --test-dir build/test --output-on-failure --no-tests=error
	PYTHONPATH=build/test/python $(PYTEST) $(ON_ALL_CORES) -p tests.fuzz.seeds --seeds=$(SEEDS)

format: $(VENV)/has-lint
	@scripts/need-packages $(LINT_PACKAGES)
	$(LIST_C_FILES) | xargs clang-format -i
	$(PYTHON) -m ruff format

# A kernel is compiled once per instruction set, and clang-tidy checks every one of those.
lint: test-build $(VENV)/has-lint
	@scripts/need-packages $(LINT_PACKAGES)
	$(LIST_C_FILES) | xargs clang-format --dry-run --Werror
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	$(PYTHON) scripts/check_includes.py
	run-clang-tidy -quiet -p build/test -extra-arg=-Wno-ignored-optimization-argument \
	  >build/tidy.log 2>&1 || \
	  { sed 's/\x1b\[[0-9;]*m//g' build/tidy.log | grep 'error:' | sort -u; false; }

# Python is not built with the sanitizer, so it preloads the run-time library, and C++'s for the
# oracles' exceptions. It leaks on purpose at exit; the C tests and the command are checked for leaks.
sanitize: $(VENV)/has-test
	$(call build_with_tests,sanitize)
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
	  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONPATH=build/sanitize/python \
	  $(PYTEST) $(ON_ALL_CORES) --capture=sys -m 'not unsanitized'

# The fuzzers' seeds are the models that the tests write.
$(SEEDS):
	$(MAKE) test

fuzz: | $(SEEDS)
	@scripts/need-packages $(TOOL_PACKAGES) clang libclang-rt-dev llvm
	cmake --preset fuzz
	cmake --build build/fuzz --target fuzz_model fuzz_graph fuzz_npy
	tests/fuzz/run build/fuzz $(FUZZ_SECONDS)

test-threads: test-build
	cmake --preset threads
	cmake --build build/threads --target share_model
	LINNET_ENDURANCE_BUILD=build/threads PYTHONPATH=build/test/python \
	  $(PYTEST) tests/python/test_endurance.py -k eight_threads

coverage: $(VENV)/has-test
	@scripts/need-packages gcovr
	$(call build_with_tests,coverage)
	find build/coverage -name '*.gcda' -delete
	ctest --test-dir build/coverage --output-on-failure --no-tests=error
	PYTHONPATH=build/coverage/python $(PYTEST) -m 'not unsanitized'
	gcovr --filter src/ --gcov-ignore-parse-errors --fail-under-line 90 build/coverage

test-arm:
	@scripts/need-packages $(ARM_PACKAGES)
	cmake --preset aarch64 -DLINNET_TESTS=ON
	cmake --build build/aarch64
	ctest --test-dir build/aarch64 --output-on-failure --no-tests=error

# Debian 12's SIMDe is too old.
build/simde:
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge 'simde>=0.8'

test-avx512: | build/simde
	@scripts/need-packages $(TOOL_PACKAGES)
	cmake -S tests/kernels -B build/avx512 -G Ninja -DCMAKE_BUILD_TYPE=Release \
	  -DLINNET_SIMDE=ON -DCMAKE_PREFIX_PATH=$(abspath build/simde)
	cmake --build build/avx512
	ctest --test-dir build/avx512 --output-on-failure --no-tests=error

test-loops: | $(PYTHON)
	@scripts/need-packages $(ARM_PACKAGES) clang llvm-19
	$(PYTHON) tests/kernels/inner_loops.py

test-wheel: wheel $(VENV)/has-test
	@scripts/need-packages $(TEST_PACKAGES)
	$(PYTEST) tests/slow/test_wheel.py

# PyPI's PyTorch brings gigabytes of CUDA; conda-forge has a build for the CPU.
build/torch:
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge \
	  python=3.11 pytorch-cpu torchvision timm transformers onnx

test-slow: test-build wheel $(VENV)/has-slow | build/torch
	LINNET_TORCH_PYTHON=build/torch/bin/python PYTHONPATH=build/test/python $(PYTEST) tests/slow

# ncnn's converter asks for PyTorch, which it does not need to read ONNX.
bench: test-build $(VENV)/has-bench
	$(PYTHON) -m pip install --quiet --no-deps pnnx
	PYTHONPATH=build/test/python $(PYTHON) -m bench $(BENCH)

clean:
	rm -rf build
