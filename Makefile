BUILD ?= build
# What is worth keeping between checkouts: the tests' Python packages and clang-tidy's results.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/attncheck
DIST ?= dist
CMAKE_FLAGS ?=
SECONDS ?= 60
# What `make benchmark` compares with.
RELEASED ?= a03b40e

VENV := $(CACHE)/venv
PYTHON := $(VENV)/bin/python
# Other people's Triton kernels need a newer PyTorch than the tests have.
SUBJECTS := $(CACHE)/subjects
# Used only on a machine that has no nvcc.
NVCC_WHEELS := $(CACHE)/cuda
WHEEL_TOOLS := $(CACHE)/wheel
CUTE = $$(echo $(VENV)/lib/python3*/site-packages/cutlass_library/source/include)
CONFIGURE := cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DATTNCHECK_CUDA_WHEELS=$(NVCC_WHEELS) \
	-DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache) \
	-DCMAKE_CUDA_COMPILER_LAUNCHER=$$(command -v ccache) $(CMAKE_FLAGS)
SOURCES = $(wildcard $(shell git ls-files -co --exclude-standard '*.h' '*.hpp' '*.cpp' '*.cuh' '*.cu'))

# A status of 1 is a verdict too. The record does not say where the cache is.
record_subject = { $(2) >results/recorded/$(1).txt || [ $$? = 1 ]; } && \
	sed -i 's|$(CACHE)|CACHE|g' results/recorded/$(1).txt
record_example = $(call record_subject,$(1),$(PYTHON) examples/$(2))
record_triton = $(call record_subject,$(subst _,-,$(1)),ATTNCHECK_PYTHON=$(SUBJECTS)/bin/python \
	$(BUILD)/attncheck run --kernel examples/triton/$(1).py:attention)

# Lets checkouts in different folders share compiled files.
export CCACHE_BASEDIR := $(CURDIR)
# Without these, ccache keeps no file that uses a precompiled header.
export CCACHE_SLOPPINESS := pch_defines,time_macros
export CCACHE_PCH_EXTSUM := 1

.PHONY: build run test test-build lint format record record-audit record-subjects benchmark \
	wheel gpu-bundle fuzz clean

build:
	@scripts/setup.sh build $(NVCC_WHEELS)
	@$(CONFIGURE)
	@cmake --build $(BUILD) --target attncheck

run: build
	$(BUILD)/attncheck run

test-build:
	@scripts/setup.sh build $(NVCC_WHEELS)
	@scripts/setup.sh test $(VENV)
	@scripts/setup.sh wheel $(VENV)
	@$(CONFIGURE) -DATTNCHECK_TESTS=ON -DATTNCHECK_CUTE=$(CUTE) \
		-DATTNCHECK_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
	@cmake --build $(BUILD)
	@cmake --install $(BUILD) --prefix $(abspath $(BUILD))/package >/dev/null

# Tests run side by side, so idle threads must not spin.
test: export OMP_WAIT_POLICY := passive
test: test-build
	@[ -n "$$ATTNCHECK_MMA_VECTORS" ] || echo "SKIPPED: mma against GPU measurements; set ATTNCHECK_MMA_VECTORS"
	@[ -n "$$ATTNCHECK_PTX_FORMS" ] || echo "SKIPPED: the list of instruction forms; set ATTNCHECK_PTX_FORMS"
	$(BUILD)/attncheck-tests
	ATTNCHECK_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(abspath $(BUILD))/package $(PYTHON) -m pytest -q -n auto --maxprocesses 4 --dist loadfile

# Where the system has no clang-format-22, the environment has it.
lint format: export PATH := $(PATH):$(VENV)/bin
lint: test-build
	@scripts/setup.sh lint $(VENV)
	@clang-format-22 --dry-run --Werror $(SOURCES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	@$(PYTHON) scripts/check_includes.py $(SOURCES)
	$(PYTHON) scripts/tidy.py $(BUILD) $(CACHE)/tidy

format:
	@scripts/setup.sh lint $(VENV)
	@clang-format-22 -i $(SOURCES)
	$(VENV)/bin/ruff format .

record: build
	$(BUILD)/attncheck examples --out results/recorded
	$(BUILD)/attncheck run --device emulator --out results/recorded/smoke-emulator
	cd results/recorded/smoke-emulator && rm junit.xml report.html coverage.lcov
	python3 scripts/mutate_ptx.py $(BUILD) >results/recorded/ptx-mutants.md
	python3 scripts/mutate_hopper.py $(BUILD) >results/recorded/hopper-mutants.md

# On seeds that no limit was chosen on.
record-audit: build
	$(BUILD)/attncheck audit --seed 1000 --runs 100000 --out results/recorded/audit

# This downloads flash-attn, vLLM and the other libraries.
record-subjects: export PYTHONPATH := $(BUILD)/package
record-subjects: EXACTLY := --dtype fp32 --profile strict
record-subjects: test-build
	@scripts/setup.sh subjects $(SUBJECTS)
	$(call record_example,pytorch-math,python/pytorch_sdpa.py math)
	$(call record_example,pytorch-flash,python/pytorch_sdpa.py flash --profile loose)
	$(call record_example,pytorch-flex,python/pytorch_flex.py)
	$(call record_example,transformers-gpt-oss,python/transformers_eager.py gpt-oss)
	$(call record_example,transformers-deepseek,python/transformers_eager.py deepseek)
	$(call record_example,transformers-gpt-oss-fp32,python/transformers_eager.py gpt-oss $(EXACTLY))
	$(call record_example,transformers-deepseek-fp32,python/transformers_eager.py deepseek $(EXACTLY))
	$(call record_example,triton,python/triton_attention.py)
	$(call record_example,flash-attn,flash_attn/run.py --suite ci)
	$(foreach name,fa3-causal fa3-cluster fa3-paged fa3-fp8 cutlass,\
		($(call record_example,hopper-$(name),hopper/check.py $(name) --suite ci)) &&) true
	$(call record_triton,vllm_unified)
	$(call record_triton,sglang_decode)
	$(call record_triton,fla_parallel)
	$(call record_triton,gpt_oss_banded)

benchmark: export PYTHONPATH := $(BUILD)/package
benchmark: test-build $(BUILD)-released/build/attncheck-timer
	$(PYTHON) benchmarks/triton_driver.py
	$(PYTHON) benchmarks/cpu.py $(BUILD) $(BUILD)-released/build

$(BUILD)-released/build/attncheck-timer:
	mkdir -p $(BUILD)-released
	git archive $(RELEASED) | tar -x -C $(BUILD)-released
	cmake -S $(BUILD)-released -B $(@D) -G Ninja --log-level=WARNING -DATTNCHECK_TESTS=ON
	cmake --build $(@D) --target attncheck attncheck-timer

wheel:
	@scripts/setup.sh build $(NVCC_WHEELS)
	@scripts/setup.sh wheel $(WHEEL_TOOLS)
	$(WHEEL_TOOLS)/bin/python scripts/make_wheel.py $(BUILD)-wheel $(DIST) \
		-DATTNCHECK_CUDA_WHEELS=$(NVCC_WHEELS) $(CMAKE_FLAGS)

gpu-bundle: DIST := $(BUILD)-wheel/dist
gpu-bundle: wheel
	$(WHEEL_TOOLS)/bin/python scripts/bundle.py $(DIST)/*.whl $(BUILD)/gpu-bundle

fuzz:
	@scripts/setup.sh build $(NVCC_WHEELS)
	@scripts/setup.sh fuzz
	@cmake -S . -B $(BUILD)-fuzz -G Ninja --log-level=WARNING -DATTNCHECK_TESTS=ON -DATTNCHECK_CUDA=OFF \
		-DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
		-DCMAKE_CXX_FLAGS='-gline-tables-only -fsanitize=fuzzer-no-link,address'
	@cmake --build $(BUILD)-fuzz --target attncheck-fuzz
	@mkdir -p $(CACHE)/corpus
	ATTNCHECK_CORPUS=$(CACHE)/corpus $(BUILD)-fuzz/attncheck-fuzz $(CACHE)/corpus \
		-max_total_time=$(SECONDS) -timeout=10 -artifact_prefix=$(BUILD)-fuzz/

clean:
	rm -rf $(BUILD) $(BUILD)-fuzz $(BUILD)-wheel $(BUILD)-released
