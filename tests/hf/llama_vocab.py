"""llama.cpp's tokenizer, through the libllama that lies beside llama-tokenize."""

import ctypes
import shutil
from pathlib import Path
from typing import Any


class ModelParameters(ctypes.Structure):
    """struct llama_model_params, as in b9222."""

    _fields_ = [
        ("before", ctypes.c_uint64 * 8),
        ("vocab_only", ctypes.c_bool),
        ("after", ctypes.c_bool * 7),
    ]


LIBRARY = ctypes.CDLL(
    str(Path(shutil.which("llama-tokenize") or "").resolve().parents[1] / "lib/libllama.so")
)
POINTER, INT, BOOL, BYTES = ctypes.c_void_p, ctypes.c_int32, ctypes.c_bool, ctypes.c_char_p


def function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)(("llama_" + name, LIBRARY))


SILENCE = ctypes.CFUNCTYPE(None, INT, POINTER, POINTER)(lambda *_: None)
function("log_set", None, type(SILENCE), POINTER)(SILENCE, None)

TOKENIZE = function("tokenize", INT, POINTER, BYTES, INT, POINTER, INT, BOOL, BOOL)
PIECE = function("token_to_piece", INT, POINTER, INT, BYTES, INT, INT, BOOL)
IS_STOP = function("vocab_is_eog", BOOL, POINTER, INT)


class Vocabulary:
    def __init__(self, path: Path) -> None:
        parameters = function("model_default_params", ModelParameters)()
        parameters.vocab_only = True
        self.model = function("model_load_from_file", POINTER, BYTES, ModelParameters)(
            bytes(path), parameters
        )
        if not self.model:
            raise ValueError(f"llama.cpp does not load {path}")
        self.vocab = function("model_get_vocab", POINTER, POINTER)(self.model)

    def close(self) -> None:
        function("model_free", None, POINTER)(self.model)

    def encode(self, text: str) -> list[int]:
        data = text.encode()
        ids = (INT * (8 * len(data) + 8))()
        return list(ids[: TOKENIZE(self.vocab, data, len(data), ids, len(ids), True, True)])

    def decode(self, ids: list[int]) -> str:
        """As in generation, where control tokens are not shown."""
        room = ctypes.create_string_buffer(2048)
        pieces = (
            room.raw[:size] for id in ids for size in [PIECE(self.vocab, id, room, len(room), 0, False)]
        )
        return b"".join(pieces).decode(errors="replace")

    def stops_at(self, id: int) -> bool:
        return bool(IS_STOP(self.vocab, id))
