"""Loads a model into transformers.

transformers renames, stacks, joins and ties a folder's tensors as it loads them. So each matrix goes through
that as the ids of its rows, and is then put together from the file's own bytes.
"""

import os
import warnings
from collections import defaultdict
from typing import Any

import torch
import transformers
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from ._file import StrPath
from ._folder import Folder, Weights
from ._library import Error
from ._quantizing import Filler
from ._reading import reading

_METHOD = "ggufkit"


class _Config(QuantizationConfigMixin):  # type: ignore[misc, unused-ignore]
    def __init__(self, **_: object) -> None:
        self.quant_method = _METHOD


class _Quantizer(HfQuantizer):  # type: ignore[misc, unused-ignore]
    """With one, transformers leaves the shapes of tensors to us, and refuses to save the model."""

    is_trainable = True
    is_compileable = True

    def is_serializable(self) -> bool:
        return False

    def _process_model_before_weight_loading(self, model: Any, **_: object) -> None:
        self.shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}


register_quantization_config(_METHOD)(_Config)
register_quantizer(_METHOD)(_Quantizer)


class _Ids:
    """Is read like a slice of a safetensors file, and notes the type that transformers asks for."""

    def __init__(self, ids: torch.Tensor, dtypes: dict[int, torch.dtype]) -> None:
        self._ids, self._dtypes = ids, dtypes

    def __getitem__(self, _: object) -> "_Ids":
        return self

    def to(self, device: object, dtype: torch.dtype) -> torch.Tensor:
        self._dtypes[int(self._ids.view(-1)[0])] = dtype
        return self._ids


def _load_ids(
    folder: Folder, weights: Weights, dtype: torch.dtype, options: dict[str, Any]
) -> tuple[Any, dict[int, torch.dtype]]:
    model_class = getattr(transformers, folder.class_name, None)
    if model_class is None:
        raise Error(f"transformers {transformers.__version__} has no class {folder.class_name}")
    with folder.small_files() as files:
        config = model_class.config_class.from_pretrained(files)
        has_settings = (files / "generation_config.json").exists() and model_class.can_generate()
        settings = transformers.GenerationConfig.from_pretrained(files) if has_settings else None
    dtypes: dict[int, torch.dtype] = {}
    model, report = model_class.from_pretrained(
        None,
        config=config,
        generation_config=settings,
        state_dict=weights.dense | {name: _Ids(ids, dtypes) for name, ids in weights.ids.items()},
        dtype=dtype,
        quantization_config=_Config(),
        output_loading_info=True,
        **options,
    )

    # The library warns of BERT's pooler.
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise Error(f"{folder.class_name} needs {missing[0]}, which the file does not have")
    return model, dtypes


def _fill(model: Any, filler: Filler, dtypes: dict[int, torch.dtype]) -> None:
    names = defaultdict(list)
    for name, tensor in model.state_dict(keep_vars=True).items():
        shape = model.hf_quantizer.shapes[name]
        if isinstance(tensor, torch.nn.Parameter) and tensor.dtype == torch.int64:
            names[tensor].append(name)
        elif tensor.shape != shape:
            raise Error(
                f"{name} has the shape {list(tensor.shape)}, where {type(model).__name__} has {list(shape)}"
            )
    for ids, (name, *others) in names.items():
        places = [
            (model.get_submodule(path), last)
            for path, _, last in (n.rpartition(".") for n in (name, *others))
        ]
        filler.fill(places, name, model.hf_quantizer.shapes[name], dtypes[int(ids.flatten()[0])])


def _refuse_resizing(*_: object, **__: object) -> None:
    """transformers would resize only the empty weight, and carry on."""
    raise Error("the embedding of a model from load_model cannot be resized")


def load_model(
    path: StrPath,
    device: torch.device | str = "cpu",
    *,
    dtype: torch.dtype | None = None,
    base: StrPath | None = None,
    tiles: bool | None = None,
    attn_implementation: str | None = None,
) -> Any:
    """A transformers model whose linear layers, experts and embeddings stay quantized.

    DTYPE is that of the activations: by default float32 on the CPU, and bfloat16 on a GPU. BASE is as
    gguf-convert's --base. TILES chooses the layout in memory: by default, tiles where they are faster.
    """
    device = torch.device(device)
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"the device must be the CPU or a CUDA device, not {device}")
    dtype = dtype or (torch.float32 if device.type == "cpu" else torch.bfloat16)

    # The library writes to the tensors that are made here, whatever device the caller has made the default.
    with torch.device("cpu"), torch.no_grad():
        folder = Folder(path, dtype, base)
        for line in folder.warnings:
            warnings.warn(line, stacklevel=2)
        weights = Weights(folder)
        options = {"attn_implementation": attn_implementation} if attn_implementation else {}
        with reading(weights.sources, sorted(weights.quantized), device) as reader:
            model, dtypes = _load_ids(folder, weights, dtype, options)
            _fill(model, Filler(weights, reader, tiles), dtypes)
    model.resize_token_embeddings = _refuse_resizing
    model.name_or_path = model.config.name_or_path = os.fspath(path)
    return model.to(device).eval()


def load_tokenizer(path: StrPath, *, base: StrPath | None = None) -> Any:
    """The model's tokenizer, with its chat template."""
    with Folder(path, torch.float32, base).small_files() as files:
        return transformers.AutoTokenizer.from_pretrained(files, trust_remote_code=False)
