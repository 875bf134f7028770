"""What ends a dialog before its user does."""

from multiwoz_env.errors import InputError
from multiwoz_env.text_game.listener import checked_text

TIMEOUT, SERVER_ERROR, EXCEPTION = "timeout", "server error", "exception"
TOO_LONG, NOT_TEXT, TOO_MANY_CALLS = "reply too long", "reply not text", "too many tool calls"
ACCIDENTS = (TIMEOUT, SERVER_ERROR, EXCEPTION)
"""These need not be the system's own doing, so a run that resumes plays their dialogs again."""
_SAVED_LENGTH = 500


class Interruption(Exception):
    """`message` is not saved: it is another program's, and may quote a key. `reply` was never said."""

    def __init__(self, kind: str, detail: str, message: str = "", reply: str = "") -> None:
        super().__init__(": ".join(filter(None, (kind, detail, message))))
        self.kind = kind
        self.saved = {"kind": kind, "detail": detail} | ({"reply": reply[:_SAVED_LENGTH]} if reply else {})


def checked_reply(reply: object) -> str:
    try:
        return checked_text(reply, "the reply")
    except InputError as error:
        kind, text = (TOO_LONG, reply) if isinstance(reply, str) else (NOT_TEXT, "")
        raise Interruption(kind, str(error), reply=text) from None
