"""Text as lower-case words that remember where they were typed."""

import re
from functools import lru_cache

MAX_WORDS = 250
MAX_CHARACTERS = 20 * MAX_WORDS

Words = tuple[str, ...]

# The corpus writes "do n't" where people write "don't": both give "don", "'", "t".
_WORD = re.compile(r"\d+[:.]\d+|[^\W_]+(?: n(?='t\b))?|\S")
_PLAIN = str.maketrans({" ": "", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_LOST_APOSTROPHE = re.compile(
    r"\b(?:(?:can|doesn|don|isn|won)(?=t\b)|(?:that|there|what|where)(?=s\b)|i(?=m\b))", re.IGNORECASE
)


def tidied(text: str) -> str:
    """Typed text as the corpus would have it: "dont" becomes "don't"."""
    # Bytes that a terminal could not decode arrive as surrogates, which BERT's tokenizer refuses.
    return _LOST_APOSTROPHE.sub(r"\g<0>'", text[:MAX_CHARACTERS].encode(errors="replace").decode())


def word_places(text: str) -> list[tuple[int, int]]:
    """Start and end of each word and punctuation mark. What lies past the limits is not read."""
    return [match.span() for match in _WORD.finditer(text, 0, MAX_CHARACTERS)][:MAX_WORDS]


@lru_cache(maxsize=1 << 16)
def split_words(text: str) -> Words:
    return tuple(text[start:end].translate(_PLAIN).lower() for start, end in word_places(text))
