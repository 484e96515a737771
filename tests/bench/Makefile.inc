BENCHMARKS = tests/bench/measure tests/bench/write-floor
if CUDA
BENCHMARKS += tests/bench/decode-kernels
endif

# Built with the tests, so that they keep compiling; never run by them.
check_PROGRAMS += $(BENCHMARKS)
tests_bench_decode_kernels_SOURCES = tests/bench/decode-kernels.cu tests/bench/gpu.cuh

bench: all $(BENCHMARKS) tests/support/make-model
.PHONY: bench

EXTRA_DIST += \
	tests/bench/common.sh \
	tests/bench/dequantize \
	tests/bench/hf-to-gguf.py \
	tests/bench/real-model
