"""ggufkit.ops beside PyTorch on the decoded weights, and diffusers beside itself."""

import itertools
from unittest import mock

import gguf
import ggufkit
import torch
from checks import check, devices, distance, done, refused
from diffusers import FluxTransformer2DModel, GGUFQuantizationConfig
from ggufkit import _decoded, ops
from torch.nn import functional

Q5_1, Q8_0, Q4_K, IQ4_KS, TILED = 7, 8, 12, 144, 1_000_000
ROWS, COLS, EXPERTS = 37, 512, 5
ROUNDING = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


def routed(X: torch.Tensor, weights: torch.Tensor, ids: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    known = ids.clamp(0, len(weights) - 1)
    return (torch.einsum("tkrc,tc->tkr", weights[known], X.float()) + bias[known]) * (ids == known)[..., None]


def test_values(device: str, kind: int, dtype: torch.dtype) -> None:
    def close(found: torch.Tensor, wanted: torch.Tensor, what: str) -> None:
        # A GPU rounds the activations to 8 bits, or both sides to BF16.
        error, limit = distance(found, wanted), ROUNDING[dtype] if device == "cpu" else 2e-2
        check(error < limit and found.dtype == dtype, f"{device}, type {kind}, {dtype}: {what}", error)

    original = torch.randn(EXPERTS, ROWS, COLS, device=device) / 20
    W = ops.encode(original, kind)
    weights = ops.decode(W, kind)
    check(0 < distance(weights, original) < 0.1, f"{device}, type {kind}: encoding keeps the weights")
    X = torch.randn(COLS, 6, device=device).to(dtype).T
    bias = torch.randn(EXPERTS, ROWS, device=device).to(dtype)
    product = X.float() @ weights[1].T
    ids = torch.tensor([[0, 4], [4, 4], [-1, 2], [EXPERTS, 1], [2**32, 3], [1, 0]], device=device)
    rows = torch.tensor([[36, 0, 15], [16, 32, 0]], device=device)

    close(ops.linear(X.view(2, 3, -1), W[1], kind, bias[1]), (product + bias[1]).view(2, 3, -1), "linear")
    close(ops.experts(X, W, kind, ids, bias), routed(X, weights, ids, bias), "experts")
    close(ops.embedding(rows, W[1], kind, dtype), weights[1][rows], "embedding")
    close(_decoded.linear(X, W[1], kind, bias[1]), product + bias[1], "decoded linear")

    for name in "ggml_mul_mat_vec", "ggml_mul_mat_vec_a8", "ggml_mul_mat_a8":
        close(getattr(ops, name)(W[1], X, kind, ROWS), product, name)
    close(ops.ggml_dequantize(W[1], kind, ROWS, COLS, dtype), weights[1], "ggml_dequantize")
    ids = ids.clamp(0, EXPERTS - 1).int()
    wanted = routed(X, weights, ids, 0 * bias).flatten(0, 1)
    close(ops.ggml_moe_a8_vec(X, W, ids, 2, kind, ROWS, 6), wanted, "ggml_moe_a8_vec")
    found = ops.ggml_moe_a8_vec(X.repeat_interleave(2, 0), W, ids, 1, kind, ROWS, 12)
    close(found, wanted, "and as vLLM calls it for the second product")


def test_conventions(device: str) -> None:
    W = ops.encode(torch.randn(ROWS, COLS, device=device), Q4_K)
    wanted = torch.from_numpy(gguf.dequantize(W.cpu().numpy(), gguf.GGMLQuantizationType.Q4_K)).to(device)
    check(torch.equal(ops.decode(W, Q4_K), wanted), f"{device}: decoding gives gguf-py's weights")
    found = ops.ggml_dequantize(W, Q4_K, COLS, ROWS)
    check(
        torch.equal(found, wanted.half().view(COLS, ROWS)), "vLLM may swap m and n, and gets F16 by default"
    )
    tiles, kind = ops.repack(W, Q4_K)
    check(kind == TILED + Q4_K and torch.equal(ops.decode(tiles, kind), wanted), "tiles hold the same")
    if device == "cpu":
        alone = torch.stack([ops.linear(vector, tiles, kind) for vector in wanted[:9]])
        check(torch.equal(alone, ops.linear(wanted[:9], W, Q4_K)), "neither they nor the batch change a bit")
    check(ops.linear(wanted[:0], W, Q4_K).shape == (0, ROWS), "there may be no vectors")


def test_many_vectors(device: str) -> None:
    W = ops.encode(torch.randn(1040, 4096, device=device), TILED + Q8_0)
    X, bias = (torch.randn(shape, device=device).bfloat16() for shape in ((2, 128, 4096), (1040,)))
    wanted = functional.linear(X.float(), ops.decode(W, TILED + Q8_0), 50 * bias.float())
    for function in ops.linear, _decoded.linear:
        error = distance(function(X, W, TILED + Q8_0, 50 * bias), wanted)
        check(
            error < 8e-3,
            f"{device}: {function.__module__} takes many vectors, and more rows than a slab",
            error,
        )


def test_refusals(device: str) -> None:
    stack = ops.encode(torch.randn(2, ROWS, COLS, device=device) * 1e5, Q8_0)
    W, X = stack[0], torch.randn(3, COLS, device=device)
    ids = torch.zeros(3, 2, dtype=torch.int32, device=device)
    for kind in 1, 99, -1, 2 * TILED + Q8_0, 2**32 + Q8_0:
        refused(ValueError, "quantized type", f"type {kind}", ops.linear, X, W, kind)
    refused(ValueError, "whole blocks of Q4_K", "another type", ops.linear, X, W, Q4_K)
    refused(TypeError, "uint8", "weights that are not bytes", ops.linear, X, W.float(), Q8_0)
    refused(ValueError, "contiguous", "weights with gaps", ops.linear, X, W[::2], Q8_0)
    refused(ValueError, "2 axes", "a stack for a matrix", ops.linear, X, stack, Q8_0)
    refused(ValueError, "512 columns", "short activations", ops.linear, X[:, :256], W, Q8_0)
    refused(TypeError, "float64", "doubles", ops.linear, X.double(), W, Q8_0)
    refused(ValueError, "on meta", "another device", ops.linear, X.to("meta"), W, Q8_0)
    refused(ValueError, "bias must have", "a short bias", ops.linear, X, W, Q8_0, X[0, :5])
    refused(TypeError, "bias is", "a bias of another type", ops.linear, X, W, Q8_0, X[0, :ROWS].half())
    refused(ValueError, "too many", "2^32 vectors", ops.linear, X[:1].expand(2**32, -1), W, Q8_0)
    refused(ValueError, "row is 38", "more rows than there are", ops.ggml_mul_mat_a8, W, X, Q8_0, 38)
    refused(ValueError, "not 38 by 512", "or to decode", ops.ggml_dequantize, W, Q8_0, 38, COLS, X.dtype)
    refused(TypeError, "int32", "decoding to integers", ops.ggml_dequantize, W, Q8_0, ROWS, COLS, torch.int32)
    refused(ValueError, "6 ids", "too few ids", ops.ggml_moe_a8_vec, X, stack, ids, 3, Q8_0, ROWS, 3)
    refused(ValueError, "each token", "too few tokens", ops.ggml_moe_a8_vec, X, stack, ids, 1, Q8_0, ROWS, 6)
    refused(TypeError, "ids must be", "ids that are floats", ops.experts, X, stack, Q8_0, ids.float())
    refused(ValueError, "whole Q8_0 blocks", "encoding part of a block", ops.encode, X[:, :40], Q8_0)
    refused(ValueError, "not finite", "or an infinity", ops.encode, X / 0, Q8_0)
    refused(ValueError, "not on meta", "or what has no values", ops.encode, X.to("meta"), Q8_0)
    if device == "cpu":
        refused(IndexError, "0 to 36", "a row past the last", ops.embedding, ids + ROWS, W, Q8_0)
        refused(ValueError, "too large", "weights beyond F16", ops.decode, W, Q8_0, torch.float16)
    else:
        refused(ValueError, "on cpu", "activations on the host", ops.linear, X.cpu(), W, Q8_0)


def test_graphs(device: str) -> None:
    W = ops.encode(torch.randn(EXPERTS, COLS, COLS, device=device) / 20, Q4_K)

    def block(tokens: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        X = ops.ggml_mul_mat_a8(W[1], ops.embedding(tokens, W[0], Q4_K), Q4_K, COLS)
        X = ops.ggml_mul_mat_vec(W[2], ops.ggml_mul_mat_vec_a8(W[3], X, Q4_K, COLS), Q4_K, COLS)
        X = ops.ggml_moe_a8_vec(X, W, ids, 2, Q4_K, COLS, X.shape[0])
        return X @ ops.ggml_dequantize(W[4], Q4_K, COLS, COLS, X.dtype)

    # Inductor would need a C++ compiler, and adds nothing to how an operator is traced.
    torch._dynamo.reset()
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in 3, 9:
        inputs = (
            torch.randint(COLS, (count,), device=device),
            torch.randint(EXPERTS, (count, 2), device=device),
        )
        with torch._dynamo.config.patch(error_on_recompile=True):
            check(
                torch.equal(compiled(*inputs), block(*inputs)),
                f"{device}: compiled whole, for {count} tokens",
            )
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = block(*inputs)
        inputs[1].random_(EXPERTS)
        graph.replay()
        check(torch.equal(out, block(*inputs)), "a CUDA graph follows new ids")


def test_gradients(device: str) -> None:
    W = ops.encode(torch.randn(EXPERTS, ROWS, COLS, device=device), Q8_0)
    weights, ids = ops.decode(W, Q8_0), torch.tensor([[0, 4], [2, 2], [-1, 0]], device=device)
    X, bias = (
        torch.randn(shape, device=device, requires_grad=True) for shape in ((3, COLS), (EXPERTS, ROWS))
    )
    for name, ours, theirs in [
        ("linear", ops.linear(X, W[0], Q8_0, bias[0]), functional.linear(X, weights[0], bias[0])),
        ("experts", ops.experts(X, W, Q8_0, ids, bias), routed(X, weights, ids, bias)),
    ]:
        seed = torch.randn_like(ours)
        found, wanted = (torch.autograd.grad(out, (X, bias), seed) for out in (ours, theirs))
        check(max(map(distance, found, wanted)) < 1e-5, f"{device}: {name} passes gradients back")


def test_diffusers(device: str) -> None:
    sizes = dict(
        num_layers=1, num_single_layers=1, num_attention_heads=2, attention_head_dim=32, in_channels=32
    )
    flux = FluxTransformer2DModel(
        **sizes, joint_attention_dim=32, pooled_projection_dim=32, axes_dims_rope=(8, 12, 12)
    )
    flux.save_config("flux")
    writer = gguf.GGUFWriter("flux.gguf", "flux")
    for name, values in flux.state_dict().items():
        kind = gguf.GGMLQuantizationType["F32" if values.ndim < 2 else "BF16" if "embed" in name else "Q5_1"]
        writer.add_tensor(name, gguf.quantize(values.numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    config = GGUFQuantizationConfig(compute_dtype=torch.float32)
    flux = FluxTransformer2DModel.from_single_file("flux.gguf", config="flux", quantization_config=config)
    shapes = dict(hidden_states=(1, 9, 32), encoder_hidden_states=(1, 4, 32), pooled_projections=(1, 32))
    shapes |= dict(timestep=(1,), img_ids=(9, 3), txt_ids=(4, 3))
    inputs = {name: torch.rand(shape, device=device) for name, shape in shapes.items()}

    outputs, calls = [], []
    for enable in False, True, False:
        ggufkit.patch_diffusers(enable)
        with mock.patch.object(ops, "linear", wraps=ops.linear) as linear:
            outputs.append(flux.to(device)(**inputs).sample)
        calls.append(linear.call_count)
    check(
        calls[0] == calls[2] == 0 < calls[1],
        f"{device}: diffusers runs our kernels while it is patched",
        calls,
    )
    error = distance(outputs[1], outputs[0])
    check(error < (2e-3 if device == "cpu" else 2e-2), f"and Flux gives the same, to {error:.0e}")


def main() -> None:
    torch.manual_seed(1)
    for device in devices():
        for kind, dtype in zip((Q4_K, TILED + Q5_1, TILED + IQ4_KS, Q8_0), itertools.cycle(ROUNDING)):
            test_values(device, kind, dtype)
        for test in (
            test_conventions,
            test_many_vectors,
            test_refusals,
            test_graphs,
            test_gradients,
            test_diffusers,
        ):
            test(device)
    done()


if __name__ == "__main__":
    main()
