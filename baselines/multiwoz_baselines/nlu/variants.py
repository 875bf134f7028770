"""The networks of the HCEDS paper's Table 6, and `tuned`, which goes beyond it."""

from dataclasses import dataclass

from multiwoz_env.errors import unknown


@dataclass(frozen=True)
class Variant:
    bert: bool = True
    characters: bool = True
    tag_context: bool = False
    """The tag head sees the last state of the context's BiLSTM."""
    intent_attention: bool = False
    """The intent head sees that state, and attends to the context."""
    tag_attention: bool = False
    hidden: int = 200
    network: str = "lstm"

    @property
    def learns_words(self) -> bool:
        return not self.bert and self.network != "tuned"

    @property
    def reads_context(self) -> bool:
        return self.tag_context or self.intent_attention or self.tag_attention or self.network == "tuned"


VARIANTS = {
    "onenet": Variant(bert=False, hidden=128, network="onenet"),
    "milu": Variant(bert=False, hidden=128),
    "b": Variant(characters=False),
    "b+c": Variant(),
    "b+c+s4t": Variant(tag_context=True),
    "b+c+s4t+a4i": Variant(tag_context=True, intent_attention=True),
    "b+c+s4t+a4it": Variant(tag_context=True, intent_attention=True, tag_attention=True),
    "tuned": Variant(bert=False, characters=False, network="tuned"),
}
# The paper's equations 8 and 9 give both heads the attended context.
VARIANTS["hcenlu"] = VARIANTS["b+c+s4t+a4it"]


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise unknown("NLU variant", name, VARIANTS)
    return VARIANTS[name]
