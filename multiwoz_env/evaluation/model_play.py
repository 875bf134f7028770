"""Playing many dialogs at once against a language model's server. Needs the `llm` extra."""

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing

import numpy as np
from anyio.from_thread import start_blocking_portal

from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.evaluate import Trial
from multiwoz_env.evaluation.text_play import Attempt, Played, Plays, finish, start
from multiwoz_env.text_game.chat_client import Conversation, Server
from multiwoz_env.text_game.chat_model import ChatModel
from multiwoz_env.text_game.game import TextGame, TextUser
from multiwoz_env.text_game.interruptions import SERVER_ERROR, TIMEOUT, Interruption
from multiwoz_env.text_game.tools import Tools

_PATIENCE = 8  # failed dialogs, beyond those that were under way, after which the server counts as down

Outcome = tuple[Played, Interruption | None]


async def _play(game: TextGame, row: int, run: Trial, attempt: Attempt, server: Server) -> Outcome:
    rows, error = np.array([row], np.int64), None
    start(game, run, attempt, rows)
    conversation = Conversation(server, Tools(game.batch, row))
    try:
        while (dialog := game.batch.dialog(row)).running:
            game.reply(rows, [await conversation.respond(dialog.texts[-1])])
    except Interruption as interruption:
        error = interruption
    return finish(game, attempt, rows, error, conversation.usage), error


def _outcomes(
    game: TextGame, run: Trial, server: Server, attempts: Sequence[Attempt]
) -> Generator[Outcome, None, None]:
    """The event loop has its own thread, so that a caller may have one too, as a notebook does."""
    waiting, under_way = iter(attempts), dict[Future[Outcome], int]()
    with start_blocking_portal() as portal, ExitStack() as stack:
        stack.callback(portal.call, server.close)
        stack.callback(lambda: [future.cancel() for future in under_way])

        def fill(row: int) -> None:
            if attempt := next(waiting, None):
                under_way[portal.start_task_soon(_play, game, row, run, attempt, server)] = row

        for row in range(game.batch.size):
            fill(row)
        while under_way:
            done = wait(under_way, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                yield future.result()
                fill(under_way.pop(future))


def play_model(run: Trial, user: TextUser, model: ChatModel, attempts: Sequence[Attempt]) -> Plays:
    """A server that stops answering ends the run, and the dialogs that it has just failed do not count."""
    game = TextGame(min(model.concurrency, len(attempts)), run.options, user, world=run.world)
    server = Server(model)
    failed: list[Outcome] = []  # by the server, since its last answer
    answers = 0
    with closing(_outcomes(game, run, server, attempts)) as outcomes:
        for played, error in outcomes:
            if server.answers > answers:
                yield from (earlier for earlier, _ in failed)
                failed, answers = [], server.answers
            if error and error.kind in (SERVER_ERROR, TIMEOUT):
                failed.append((played, error))
            else:
                yield played
            if len(failed) >= game.batch.size + _PATIENCE or (not answers and len(failed) == len(attempts)):
                raise InputError(
                    f"the server fails every request ({error}). Check it, the base URL and the timeout; "
                    "a run that was saved can then resume"
                )
    yield from (played for played, _ in failed)
