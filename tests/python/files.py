"""Installing the package, and ggufkit.open beside gguf-py."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gguf
import ggufkit
import numpy
from checks import check, done, refused, write

KEYS = {
    "general.architecture": "test",
    "text": "naïve\n",
    "count": 2**63 + 1,
    "negative": -3,
    "real": 0.25,
    "flag": True,
    "lists": [[1, 2], [3]],
    "words": ["a", ""],
}


def make_file() -> dict[str, numpy.typing.NDArray[numpy.generic]]:
    writer, random = gguf.GGUFWriter("a.gguf", "test"), numpy.random.default_rng(1)
    for name, value in list(KEYS.items())[1:]:
        kind = gguf.GGUFValueType.UINT64 if name == "count" else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name, value, kind)
    wanted = {"half": random.normal(size=(2, 3)).astype("f2"), "integers": numpy.arange(5, dtype="i4")}
    for name, values in wanted.items():
        writer.add_tensor(name, values)
    for name in "Q5_1", "BF16":
        kind = gguf.GGMLQuantizationType[name]
        data = gguf.quantize(random.normal(size=(3, 21, 96)).astype("f4"), kind)
        writer.add_tensor(name + ".weight", data, raw_dtype=kind)
        wanted[name + ".weight"] = gguf.dequantize(data, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return wanted


def test_reading() -> None:
    wanted = make_file()
    keys = dict(ggufkit.open("a.gguf").keys)
    check(keys == KEYS and keys["flag"] is True, "keys are Python's values", keys)
    for path in Path("a.gguf"), write("gguf-repack", "tiled.gguf", "a.gguf"):
        tensors = ggufkit.open(path).tensors
        gc.collect()
        for name, values in wanted.items():
            found = tensors[name].numpy()
            check(
                found.dtype == values.dtype and numpy.array_equal(found, values), f"{path}: {name} is decoded"
            )
    tensor = tensors["Q5_1.weight"]
    facts = tensor.type, tensor.type_id, tensor.is_tiled, tensor.shape, tensor.raw().shape
    check(facts == ("Q5_1", 1_000_007, True, (3, 21, 96), (3, 21, 72)), "a tiled tensor is described", facts)
    opened = ggufkit.open("a.gguf")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    check(numpy.array_equal(opened.tensors["half"].numpy(), wanted["half"]), "a file is read after a chdir")
    os.chdir("..")
    check("torch" not in sys.modules, "none of that needs PyTorch")

    whole = Path("a.gguf").read_bytes()
    Path("cut.gguf").write_bytes(whole[:-100])
    refused(ggufkit.Error, "cut.gguf", "a truncated file", ggufkit.open, "cut.gguf")
    refused(ggufkit.Error, "No such file", "a missing one", ggufkit.open, "missing.gguf")
    refused(ValueError, "null byte", "a name that C would cut short", ggufkit.open, "a.gguf\0more")
    block = ggufkit.open("a.gguf").tensors["Q5_1.weight"].raw().tobytes()[:24]
    Path("nan.gguf").write_bytes(whole.replace(block, b"\xff\xff" + block[2:]))
    refused(ValueError, "not finite", "a NaN", ggufkit.open("nan.gguf").tensors["Q5_1.weight"].numpy)


def test_installing() -> None:
    def run(code: str, **variables: str) -> str:
        environment = os.environ | dict(PYTHONPATH="installed") | variables
        command = [sys.executable, "-c", "import ggufkit; " + code]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return result.stdout + result.stderr

    # A tarball's tree may be read-only, and pip builds in its source.
    package = Path(ggufkit.__file__).parent
    Path("source/ggufkit").mkdir(parents=True)
    for path in package.parent / "pyproject.toml", *package.glob("*.*"):
        shutil.copyfile(path, "source" / path.relative_to(package.parent))
    options = "--quiet --no-deps --no-index --no-build-isolation --no-cache-dir".split()
    for step in ["wheel", "./source"], ["install", "--target", "installed", "--find-links", ".", "ggufkit"]:
        subprocess.run([sys.executable, "-m", "pip", *step, *options], check=True, capture_output=True)

    version = subprocess.run(["gguf-info", "--version"], capture_output=True, text=True).stdout
    check(f" {ggufkit.__version__}" in version, "the package has the library's version", version)
    check(Path("installed/ggufkit/py.typed").exists(), "its wheel is marked as typed")
    folder = os.path.dirname(os.environ["GGUFKIT_LIBRARY"])
    code = "print(ggufkit.__file__, ggufkit.open('a.gguf').keys['real'])"
    output = run(code, GGUFKIT_LIBRARY="", LD_LIBRARY_PATH=folder)
    check(output.endswith("installed/ggufkit/__init__.py 0.25\n"), "installed, it finds the library", output)
    for library, reason in ("./missing.so", "No such file"), ("libm.so.6", "undefined symbol"):
        output = run("", GGUFKIT_LIBRARY=library)
        check(
            "needs the C library" in output and reason in output, f"and says why {library} is not it", output
        )


if __name__ == "__main__":
    test_reading()
    test_installing()
    done()
