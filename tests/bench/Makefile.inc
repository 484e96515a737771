BENCHMARKS = tests/bench/arm-loops tests/bench/encode-error tests/bench/measure tests/bench/read-rate tests/bench/write-floor
if CUDA
BENCHMARKS += tests/bench/decode-kernels tests/bench/encode-kernels tests/bench/experts-kernels \
	tests/bench/multiply-kernels
endif

# Built with the tests, so that they keep compiling; never run by them.
check_PROGRAMS += $(BENCHMARKS)
PEER_FILES = tests/bench/peer.c tests/bench/peer.h
tests_bench_decode_kernels_SOURCES = tests/bench/decode-kernels.cu tests/bench/gpu.cuh
tests_bench_encode_kernels_SOURCES = tests/bench/encode-kernels.cu tests/bench/gpu.cuh $(PEER_FILES)
tests_bench_multiply_kernels_SOURCES = tests/bench/multiply-kernels.cu tests/bench/contenders.cuh \
	tests/bench/cublas_products.cuh tests/bench/ggml_products.cuh tests/bench/gpu.cuh \
	tests/bench/graphs.cuh tests/bench/loaded_library.cuh tests/bench/plot.cuh
tests_bench_experts_kernels_SOURCES = tests/bench/experts-kernels.cu
tests_bench_encode_error_SOURCES = tests/bench/encode-error.c tests/bench/samples.c tests/bench/samples.h $(PEER_FILES)
tests_bench_encode_error_LDADD = $(LDADD) -ldl

bench: all $(BENCHMARKS) tests/support/make-model
.PHONY: bench

EXTRA_DIST += \
	tests/bench/arm tests/bench/count-instructions.c \
	tests/bench/cold-read \
	tests/bench/common.sh \
	tests/bench/dequantize \
	tests/bench/divergence.sh \
	tests/bench/export \
	tests/bench/compensate tests/bench/rounding tests/bench/evaluate \
	tests/bench/fisher.py \
	tests/bench/fit_harm.py \
	tests/bench/folder \
	tests/bench/ik-quality \
	tests/bench/importance-bound \
	tests/bench/in_pytorch.py \
	tests/bench/merge \
	tests/bench/planning \
	tests/bench/plot-sizes.awk \
	tests/bench/publish \
	tests/bench/quality \
	tests/bench/quantize \
	tests/bench/quantized \
	tests/bench/real-model \
	tests/bench/release \
	tests/bench/repack \
	tests/bench/scaling tests/bench/scaling-folders \
	tests/bench/stream \
	tests/bench/verify \
	tests/bench/verify-limits
