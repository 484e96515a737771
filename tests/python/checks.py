"""What the tests of the package share. They print TAP."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

results: list[bool] = []


def check(passed: object, promise: str, *notes: object) -> None:
    results.append(bool(passed))
    print("ok" if passed else "not ok", len(results), "-", promise, flush=True)
    for note in () if passed else notes:
        print("#", ascii(note))


def skip(why: str, required: str) -> None:
    """It is a failure if the variable REQUIRED is set."""
    is_required = os.environ.get(required, "0") not in ("", "0")
    check(not is_required, why if is_required else f"# SKIP {why}")


def refused(
    kind: type[Exception], words: str, promise: str, action: Callable[..., object], *arguments: Any
) -> None:
    try:
        action(*arguments)
    except Exception as error:
        check(isinstance(error, kind) and words in str(error), f"refused: {promise}", error)
    else:
        check(False, f"refused: {promise}")


def done() -> None:
    print(f"1..{len(results)}")
    raise SystemExit(not all(results))


def devices() -> list[str]:
    import torch

    if torch.cuda.is_available():
        return ["cpu", "cuda"]
    skip("PyTorch has no GPU", "REQUIRE_GPU")
    return ["cpu"]


def distance(found: Any, wanted: Any) -> float:
    """Relative to what is wanted, which may be on another device."""
    assert found.shape == wanted.shape, (found.shape, wanted.shape)
    found, wanted = found.detach().cpu().double(), wanted.detach().cpu().double()
    return float((found - wanted).norm() / wanted.norm())


def write(tool: str, output: str, *arguments: str | Path) -> Path:
    Path(output).unlink(missing_ok=True)
    run = subprocess.run(
        [tool, "-q", "--device", "cpu", "-o", output, *arguments], capture_output=True, text=True
    )
    if run.returncode:
        raise ValueError(run.stderr)
    return Path(output)
