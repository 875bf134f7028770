"""What a reader sees of a model's reply: no reasoning, no Markdown, and a table's rows as labelled lines."""

import re
import unicodedata

_UNSEEN = re.compile(
    r"<(think|thinking|thought|reasoning|analysis|tool_call|tool_response|del|s)>.*?(</\1>|\Z)"
    r"|<(\w+) [^<>]{0,80}(hidden|display: ?none)[^<>]{0,80}>.*?(</\3>|\Z)"
    r"|\[think\].*?(\[/think\]|\Z)|<!--.*?(-->|\Z)|~~.*?~~|!\[[^\]\n]*\]\([^)\n]*\)|\[//\]: #[^\n]*",
    re.DOTALL | re.IGNORECASE,
)
_END_OF_THOUGHT = re.compile(r"</think>", re.IGNORECASE)  # some chat templates write the opening tag
_STARS = re.compile(r"^([^*\n]*\b\d) ?\*(?![*\w])", re.MULTILINE)
_NO_APOSTROPHE = re.compile(
    r"\b(can(?=t)|won(?=t)|(?:do|does|did|is|are|was|has|have|could|would)n|they(?=re)|(?:there|that|what|where)(?=s))(t|s|re)\b",
    re.IGNORECASE,
)
_VALUE_BELOW_LABEL = re.compile(r": ?\n(?=[^\n:]{1,30}\Z|[^\n:]{1,30}\n\n)")
_LINK = re.compile(r"\[([^\[\]\n]*)\]\([^()\n]*\)")
_LINE_BREAK = re.compile(r"<(br ?/?|/li|/p|/tr)>|\r\n?|\\n", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z][^<>\n]{0,80}>", re.IGNORECASE)
_LINE_MARK = re.compile(r"^[ \t]*(?:(?:[-+•>]|#+|\d{1,2}[.)])[ \t]+)*", re.MULTILINE)
_TOKENISED = re.compile(r" +(?=n't\b|'(s|m|re|ve|ll|d)\b|[,.?!:;](\s|$))")  # as in the corpus: "it 's free ."
_SPACES = re.compile(r"[^\S\n]+")
_TABLE = re.compile(r"^(.*\|.*)\n[ |:]*-[- |:]*\n((?:.*\|.*(?:\n|\Z))+)", re.MULTILINE)
_KEY_HEADINGS = re.compile(r"(|fields?|details?|items?|attributes?|property|info\w*|category|features?)")
_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys('*`"\\\u201c\u201d\u200b\u00ad\ufe0f', "")
    | {"_": " ", "\u2014": " - ", "→": " to ", "➡": " to ", "\u2b50": "★"}
    | dict.fromkeys("✓✔✅", " yes ")
    | dict.fromkeys("✗✘❌", " no ")
)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().removeprefix("|").removesuffix("|").split("|")]


def _labelled_lines(table: re.Match[str]) -> str:
    headings, rows = _cells(table[1]), map(_cells, table[2].splitlines())
    if len(headings) == 2 and _KEY_HEADINGS.fullmatch(headings[0].lower()):
        return "".join(": ".join(row) + "\n" for row in rows)
    return "".join("; ".join(map(": ".join, zip(headings, row, strict=False))) + "\n" for row in rows)


def plain_text(text: str) -> str:
    text = _END_OF_THOUGHT.split(_UNSEEN.sub(" ", unicodedata.normalize("NFKC", text)))[-1]
    text = _NO_APOSTROPHE.sub(r"\1'\2", _STARS.sub(r"\1 star", text))
    text = _TAG.sub(" ", _LINE_BREAK.sub("\n", _LINK.sub(r"\1", text))).translate(_PLAIN)
    text = _TABLE.sub(_labelled_lines, text) if "|" in text else text
    text = _SPACES.sub(" ", _LINE_MARK.sub("", text.replace("->", " to ").replace(" w/ ", " with ")))
    return _VALUE_BELOW_LABEL.sub(": ", _TOKENISED.sub("", text).strip())
