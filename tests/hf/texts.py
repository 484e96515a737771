"""Seeded lines of mixed languages, code and emoji."""

import random

PHRASES = [
    "The ferry leaves at 7:45, so don't be late.",
    "I'LL take what they've left; it's John's turn.",
    "\u201cWell \u2014 perhaps\u2026\u201d she said.",
    "Der Bär überquert die Straße um 18 Uhr.",
    "L'été dernier, nous étions à Besançon.",
    "¿Cuántos años tiene el niño?",
    "Zażółć gęślą jaźń, proszę.",
    "İstanbul'da çay içtik.",
    "Tôi muốn uống cà phê sữa đá.",
    "Поезд прибывает на третий путь.",
    "Το πλοίο φεύγει στις οκτώ.",
    "القطار يصل في الساعة ٣ مساء",
    "הרכבת יוצאת בשמונה",
    "आज मौसम बहुत अच्छा है।",
    "วันนี้อากาศดีมาก",
    "今天下午3点在图书馆见面。",
    "東京でラーメンを食べました。",
    "내일 아침에 다시 만나요.",
    "ＦＵＬＬ width ½ ² ﬁne ™",
    "cafe\u0301 with a loose accent",
    "😀",
    "🚀🔥✨",
    "👩‍👩‍👧 👍🏽",
    "🇳🇴 ❤️",
    "for (int i = 0; i < n; ++i) sum += a[i] * 2.5e-3;",
    "def area(r):\n    return math.pi * r ** 2\n\n",
    "\tif err != nil {\r\n\t\treturn nil, err\r\n\t}",
    "SELECT name, COUNT(*) FROM users WHERE id >= 1000 GROUP BY 1;",
    '<a href="https://example.com/a/b?x=1&y=2#top">link</a>',
    "getHTTPResponseCode snake_case_name CONSTANT_42",
    '{"key": [1, 22, 333, 4444, 55555], "ok": true}',
    "## Heading ---- ***bold*** `code`",
    "$1,234,567.89 or 50% of 2024-12-31",
    "∑ x² ≤ ∞ → €5",
    "// end of block\n/* next */",
]
GAPS = [" "] * 12 + ["", ", ", "  ", "     ", "\n", "\n\n", "\t", " \n", "\u00a0"]


def lines(count: int, seed: int, added: list[str]) -> list[str]:
    """Each has runs of words from a few phrases, and some have one of the added tokens."""
    choose = random.Random(seed)

    def part() -> str:
        if added and choose.random() < 0.05:
            return choose.choice(added)
        words = choose.choice(PHRASES).split(" ")
        start = choose.randrange(len(words))
        return " ".join(words[start : start + choose.randint(1, 8)])

    def line() -> str:
        parts = [choose.choice(GAPS) + part() for _ in range(choose.randint(1, 4))]
        text = "".join(parts)
        return text if choose.random() < 0.1 else text.lstrip() or "x"

    return [line() for _ in range(count)]
