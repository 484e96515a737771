"""Compares llama.cpp, on what we make of a folder, with the folder's own tokenizer, and so the
tokenizer that the way back writes. Prints TAP.
"""

import re
import subprocess
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from exported import round_trip
from llama_vocab import Vocabulary
from texts import lines
from tokenizers import Tokenizer

Difference = Callable[[str], object]
results: list[bool] = []


# Where llama.cpp is known to differ, as gguf-hugging-face(7) lists. Each tells whether a line is affected.
def not_composed(line: str) -> bool:
    return not unicodedata.is_normalized("NFC", line)


def marks(line: str) -> bool:
    return any(unicodedata.category(c).startswith("M") for c in line)


def hangul(line: str) -> bool:
    return any("\uac00" <= c <= "\ud7a3" for c in line)


def capitals_or_accents(line: str) -> bool:
    return line != line.lower() or not unicodedata.is_normalized("NFD", line)


def matching(pattern: str) -> Difference:
    return re.compile(pattern).search


def check(passed: bool, promise: str, *notes: object) -> None:
    results.append(passed)
    print("ok" if passed else "not ok", len(results), "-", promise, flush=True)
    for note in () if passed else notes:
        print("#", ascii(note))


def done() -> None:
    print(f"1..{len(results)}")
    raise SystemExit(not all(results))


@contextmanager
def converted(folder: Path, *options: str) -> Iterator[Vocabulary]:
    output = Path("vocabulary.gguf")
    subprocess.run(["make-vocabulary", *options, folder, output], check=True)
    vocabulary = Vocabulary(output)
    yield vocabulary
    vocabulary.close()


def compare(
    name: str,
    vocabulary: Vocabulary,
    encode: Callable[[str], list[int]],
    added: list[str],
    differences: list[Difference],
) -> None:
    texts = lines(1000, 1, added)
    unequal = [text for text in texts if vocabulary.encode(text) != encode(text)]
    wrong = [text for text in unequal if not any(affects(text) for affects in differences)]
    notes = [(text, encode(text), vocabulary.encode(text)) for text in sorted(wrong, key=len)[:3]]
    promise = f"{name}: {1000 - len(unequal)} lines of 1000 are alike, and the rest differ as listed"
    check(not wrong and len(unequal) < 600, promise, len(wrong), *notes)


def compare_way_back(
    name: str, folder: Path, vocabulary: Vocabulary, encode: Callable[[str], list[int]]
) -> None:
    """What GGUF cannot hold is as llama.cpp has it."""
    back, texts = round_trip(folder), lines(300, 4, [])
    unequal = [text for text in texts if back.encode(text) != encode(text)]
    wrong = [text for text in unequal if back.encode(text) != vocabulary.encode(text)]
    promise = f"{name}: {300 - len(unequal)} lines of 300 come back alike, and the rest as in llama.cpp"
    check(not wrong and len(unequal) < 30, promise, *sorted(wrong or unequal, key=len)[:3])


def compare_json(name: str, folder: Path, vocabulary: Vocabulary, differences: list[Difference]) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    compare(name, vocabulary, lambda text: tokenizer.encode(text).ids, added, differences)
    compare_way_back(name, folder, vocabulary, lambda text: tokenizer.encode(text).ids)
