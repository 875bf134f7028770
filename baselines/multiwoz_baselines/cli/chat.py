"""`multiwoz-env chat`."""

from collections.abc import Iterator
from typing import IO

import click

from multiwoz_baselines.hceds.conversation import Conversation
from multiwoz_baselines.hceds.service import phrase
from multiwoz_baselines.nlu import load_nlu
from multiwoz_env.errors import InputError
from multiwoz_env.records.rendering import format_acts


def _typed_lines(lines: IO[str], prompt: str) -> Iterator[str]:
    click.echo(prompt, nl=False)
    for line in lines:
        if line.strip():
            yield line.strip()
        click.echo(prompt, nl=False)


@click.command("chat")
@click.option("--show-acts", is_flag=True, help="Show what was understood, and the acts of the reply.")
@click.option("--nlu", default="hcenlu", help="'hcenlu', 'milu' (which needs no download) or a folder.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, help="Varies offers and wording.")
def chat_command(show_acts: bool, nlu: str, seed: int) -> None:
    """Talk to HCEDS about Cambridge's restaurants, hotels, attractions, trains and taxis.

    Say goodbye or press Ctrl-D to leave. Lines that are piped in each get one line in reply, and there a
    goodbye starts a new conversation. Blank lines are skipped.
    """
    conversation = Conversation(load_nlu(nlu), seed)
    conversation.reply("a hotel in the north")  # loads the compiled rules, so that no reply waits for them
    conversation.reset()
    lines = click.open_file("-", encoding="utf-8-sig", errors="replace")
    interactive = lines.isatty()
    if interactive:
        click.echo(phrase("help"))
    for line in _typed_lines(lines, "you> " if interactive else ""):
        try:
            reply = conversation.reply(line)
        except InputError as error:
            click.echo(f"Sorry, {error}.")
            continue
        if show_acts:
            click.echo(f"  understood: {' '.join([format_acts(reply.understood), *reply.cues])}")
            click.echo(f"  system acts: {format_acts(reply.said)}")
        click.echo(reply.text)
        if reply.over and interactive:
            return
