"""Small tokenizers of every kind, trained here by the packages that publishers use."""

import base64
import json
from pathlib import Path
from typing import Any

import sentencepiece
import tiktoken
from compare import (
    Difference,
    check,
    compare,
    compare_json,
    compare_way_back,
    converted,
    done,
    marks,
    matching,
)
from texts import lines
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import GemmaTokenizer, LlamaTokenizer

CORPUS = lines(1500, 2, [])

C = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
P = r"[^\r\n\p{L}\p{N}]?"
S = r" ?[^\s\p{L}\p{N}]+"
W = r"\s*[\r\n]+|\s+(?!\S)|\s+"
U = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}"
L = r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
NOT_HAN = r"&&[^\p{Han}]"
CL100K = C + "|" + P + r"\p{L}+|\p{N}{1,3}|" + S + r"[\r\n]*|" + W
KIMI = (
    rf"[\p{{Han}}]+|{P}[{U}{NOT_HAN}]*[{L}{NOT_HAN}]+{C}?|{P}[{U}{NOT_HAN}]+[{L}{NOT_HAN}]*{C}?"
    rf"|\p{{N}}{{1,3}}|{S}[\r\n]*|{W}"
)


SPLITS: dict[str, tuple[list[str], list[Difference]]] = {
    "llama-bpe": ([CL100K], []),
    "dbrx": ([CL100K], []),
    "qwen2": ([C + "|" + P + r"\p{L}+|\p{N}|" + S + r"[\r\n]*|" + W], []),
    "qwen35": ([C + "|" + P + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + W], []),
    "gpt-4o": ([rf"{P}[{U}]*[{L}]+{C}?|{P}[{U}]+[{L}]*{C}?|\p{{N}}{{1,3}}|{S}[\r\n/]*|{W}"], [marks]),
    "tekken": ([rf"{P}[{U}]*[{L}]+|{P}[{U}]+[{L}]*|\p{{N}}|{S}[\r\n/]*|{W}"], [marks]),
    "seed-coder": ([C + "|" + P + "\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\r\n]+|" + W], []),
    "bailingmoe": ([rf"'(?i:[sdmt]|ll|ve|re)|{P}+\p{{L}}+|\p{{N}}|{S}+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"], []),
    "deepseek-v3": (
        [
            r"\p{N}{1,3}",
            "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
            r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
            r"| ?[\p{P}\p{S}]+[\r\n]*|" + W,
        ],
        [],
    ),
    "deepseek-coder": (
        ["[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", r"\p{N}"],
        [],
    ),
}


def new_folder(name: str, size: int, model_type: str = "llama", **settings: Any) -> Path:
    folder = Path(name)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, "vocab_size": size}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def byte_level(patterns: list[str]) -> Any:
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre_tokenizers.Sequence(
        [*splits, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )


def train_bytes(patterns: list[str]) -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = byte_level(patterns)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def try_splits() -> None:
    # Its merges cross every boundary, so a text that is cut in another place gets other tokens.
    tokenizer = train_bytes([])
    tokenizer.add_special_tokens(["<|begin|>", "<|stop|>", "<|user|>", "<|tool|>"])
    tokenizer.add_tokens([AddedToken("<think>", special=False), AddedToken("     ", special=False)])
    begin, *stops = (tokenizer.token_to_id(f"<|{name}|>") for name in ("begin", "stop", "user", "tool"))
    tokenizer.post_processor = processors.TemplateProcessing("<|begin|> $A", None, [("<|begin|>", begin)])
    for name, (patterns, differences) in SPLITS.items():
        folder = new_folder(name, 1536, eos_token="<|stop|>")
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))
        tokenizer.pre_tokenizer = byte_level(patterns)
        tokenizer.model.ignore_merges = name in ("llama-bpe", "tekken")
        tokenizer.save(str(folder / "tokenizer.json"))
        with converted(folder) as ours:
            compare_json(name, folder, ours, differences)

    texts = lines(100, 3, ["<think>"])
    with converted(folder) as ours:
        check([id for id in range(1536) if ours.stops_at(id)] == stops, "llama.cpp has all three stop tokens")
        check(all(ours.decode(ours.encode(text)) == text for text in texts), "and prints a text as it was")
    with converted(folder, "-p", "qwen2") as ours:
        unequal = sum(ours.encode(text) != tokenizer.encode(text).ids for text in texts)
        check(unequal > 10, "a wrong pre-tokenizer would be noticed", unequal)


def try_tiktoken() -> None:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
    ranks = {
        bytes(map(byte_of.__getitem__, text)): id for text, id in train_bytes([KIMI]).get_vocab().items()
    }
    added = {"[BOS]": len(ranks), "[EOS]": len(ranks) + 1, "<|im_user|>": len(ranks) + 3}
    folder = new_folder(
        "kimi",
        len(ranks) + 8,
        auto_map={"AutoTokenizer": ["tokenization_kimi.TikTokenTokenizer", None]},
        added_tokens_decoder={id: {"content": text, "special": True} for text, id in added.items()},
        eos_token="[EOS]",
    )
    rows = (
        f"{base64.b64encode(token).decode()} {ranks[token]}\n"
        for token in sorted(ranks, key=ranks.__getitem__)
    )
    (folder / "tiktoken.model").write_text("".join(rows))
    theirs = tiktoken.Encoding("kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens=added)
    with converted(folder) as ours:
        compare(
            "tiktoken", ours, lambda text: theirs.encode(text, allowed_special="all"), list(added), [marks]
        )


def train_pieces(folder: Path, name: str, **options: Any) -> Any:
    with open(folder / name, "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS), model_writer=file, num_threads=1, minloglevel=2, **options
        )
    return sentencepiece.SentencePieceProcessor(str(folder / name))


def try_pieces() -> None:
    plain = {
        "model_type": "bpe",
        "vocab_size": 1000,
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
    }

    llama = new_folder("llama", 1000)
    pieces = train_pieces(llama, "tokenizer.model", **plain)
    with converted(llama) as ours:
        compare("Llama's tokenizer.model", ours, lambda text: [1, *pieces.encode(text)], [], [])
        compare_way_back("Llama's tokenizer.model", llama, ours, lambda text: [1, *pieces.encode(text)])
    LlamaTokenizer.from_pretrained(llama, add_bos_token=True).save_pretrained(llama)
    with converted(llama) as ours:
        compare_json("as transformers saves it", llama, ours, [matching(r"^ |<(s|/s|unk)>")])
    tokenizer = Tokenizer.from_file(str(llama / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
    )
    tokenizer.pre_tokenizer = None
    tokenizer.save(str(llama / "tokenizer.json"))
    with converted(llama) as ours:
        compare_json("as it used to", llama, ours, [])

    gemma = new_folder("gemma", 1002, "gemma")
    names = {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3}
    symbols = ["<mask>", "\n", "\n\n", "\u2581\u2581", "\u2581\u2581\u2581"]
    pieces = train_pieces(
        gemma, "tokenizer.model", add_dummy_prefix=False, user_defined_symbols=symbols, **names, **plain
    )
    (gemma / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<bos>", "eos_token": "<eos>"}))
    with converted(gemma) as ours:
        compare("Gemma's tokenizer.model", ours, lambda text: [1, *pieces.encode(text)], [], [])
        compare_way_back("Gemma's tokenizer.model", gemma, ours, lambda text: [1, *pieces.encode(text)])
    GemmaTokenizer.from_pretrained(gemma, add_bos_token=True).save_pretrained(gemma)
    with converted(gemma) as ours:
        compare_json("as transformers saves it", gemma, ours, [])
    with converted(gemma, "-g") as ours:
        tokenizer = Tokenizer.from_file(str(gemma / "tokenizer.json"))
        added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
        compare("as Gemma 4's", ours, lambda text: tokenizer.encode(text).ids, added, [])

    t5 = new_folder("t5", 416, "t5", extra_ids=0)
    pieces = train_pieces(t5, "spiece.model", vocab_size=400, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    with converted(t5) as ours:
        compare("T5's spiece.model", ours, lambda text: [*pieces.encode(text), 1], [], [])
        compare_way_back("T5's spiece.model", t5, ours, lambda text: [*pieces.encode(text), 1])


try_splits()
try_tiktoken()
try_pieces()
done()
