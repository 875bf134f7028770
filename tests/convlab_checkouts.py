"""ConvLab's rule-based parts, from the checkouts that MULTIWOZ_CONVLAB2 and MULTIWOZ_CONVLAB3 name.

Run as a script, it prints the tables of docs/convlab.md, or plays the ConvLab rows of docs/hceds.md.
"""

import contextlib
import copy
import importlib
import io
import logging
import os
import random
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import click
import numpy as np
from tabulate import tabulate

from multiwoz_env import evaluate
from multiwoz_env.convlab import ConvLabAgent, ConvLabSystem, ConvLabUser, from_convlab, to_convlab
from multiwoz_env.database import embedded_tables
from multiwoz_env.engine.policies import SHIPPED
from multiwoz_env.evaluation.text import dstc8_scores
from multiwoz_env.files import write_json
from multiwoz_env.partners.scripts import SCRIPTS
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.passage import Passage
from multiwoz_env.text.references import with_references

FOLDERS = {
    version: Path(folder).resolve()
    for version in (2, 3)
    if (folder := os.environ.get(f"MULTIWOZ_CONVLAB{version}"))
}
SYSTEMS = (*SCRIPTS["system"], *SHIPPED)
USERS = tuple(name for name in SCRIPTS["user"] if name != "random")
THEIRS = "ConvLab's rule system"
SESSION_TURNS = 40


def seed_all(seed):
    """ConvLab draws from the global generators."""
    random.seed(seed)
    np.random.seed(seed)


class Hearing(ConvLabAgent):
    """Hears English through an NLU. It answers in acts, and its NLG only gives the NLU a context."""

    def __init__(self, nlu, policy, nlg, seed=0):
        self._nlu, self._nlg, self._rng = nlu, nlg, random.Random(seed)
        self._lexicon = Lexicon(embedded_tables())
        super().__init__(policy, seed=seed)

    def init_session(self):
        super().init_session()
        self.texts = []

    def response(self, observation):
        (heard,) = self._nlu.understand([observation], [self.texts])
        heard = with_references(heard, Passage(observation, self._lexicon))  # as in a `Pipeline`
        reply = super().response(to_convlab(heard, speaker="user"))
        self.texts += [observation, self._nlg.say("system", from_convlab(reply), self._rng)]
        return reply


class Checkout:
    def __init__(self, version):
        self.version = version

    def module(self, name):
        return importlib.import_module(f"{'convlab2' if self.version == 2 else 'convlab'}.{name}")

    def policy(self, character):
        with contextlib.redirect_stdout(io.StringIO()):
            return self.module("policy.rule.multiwoz").RulePolicy(character=character)

    def pipeline(self, tracker, policy, name, nlg=None):
        return self.module("dialog_agent").PipelineAgent(None, tracker, policy, nlg, name)

    def rule_system(self):
        """ConvLab-3's copy of the policy still expects ConvLab-2's acts and tracker, and fails on its own."""
        older = Checkout(2)
        return older.pipeline(older.module("dst.rule.multiwoz").RuleDST(), self.policy("sys"), "sys")

    def make_goal(self, goal):
        made = object.__new__(self.module("policy.rule.multiwoz.policy_agenda_multiwoz").Goal)
        made.set_user_goal(goal | {"domain_ordering": list(goal)})
        return made

    def user(self, own_goals=True):
        return ConvLabUser(self.policy("usr"), make_goal=None if own_goals else self.make_goal)

    def agent(self, system, seed=0):
        if system != THEIRS:
            return ConvLabAgent(system, seed=seed)
        theirs = self.rule_system()
        return theirs if self.version == 2 else ConvLabAgent(ConvLabSystem(theirs), seed=seed)

    def sessions(self, agent, dialogs, seed=0):
        """Each dialog's goal, turns and verdict, in ConvLab's session with its user and evaluator."""
        hears = isinstance(agent, Hearing)
        voice = self.module("nlg.template.multiwoz").TemplateNLG(is_user=True) if hears else None
        user = self.pipeline(None, self.policy("usr"), "user", voice)
        self.evaluator = evaluator = self.module("evaluator.multiwoz_eval").MultiWozEvaluator()
        session = self.module("dialog_agent").BiSession(agent, user, None, evaluator)
        for number in range(dialogs):
            seed_all(seed * 1_000_000 + number)
            session.init_session()
            goal, turns, reply, over = copy.deepcopy(user.policy.get_goal()), [], [], False
            while not over and len(turns) < SESSION_TURNS:
                reply, said, over, _ = session.next_turn(reply)
                turns.append({"user": said, "system": reply})
            yield goal, turns, bool(evaluator.task_success())

    def success(self, system, dialogs, seed=0):
        return np.mean([met for *_, met in self.sessions(self.agent(system, seed), dialogs, seed)])

    def text_scores(self, agent, dialogs, seed=0):
        """A row of HCEDS's tables. As in ConvLab's analyzer, a mean is over the dialogs with that score."""
        from scipy.stats import binomtest

        names = ("success", "inform_precision", "inform_recall", "inform_f1", "match", "replies")
        played = [
            (met, *self.evaluator.inform_F1(), self.evaluator.book_rate(), len(turns) - 1)
            for _, turns, met in self.sessions(agent, dialogs, seed)
        ]
        means = dict(zip(names, np.nanmean(np.array(played, float), axis=0).tolist(), strict=True))
        bounds = binomtest(sum(met for met, *_ in played), dialogs).proportion_ci(method="wilson")
        return {
            "dialogs": dialogs,
            "seed": seed,
            "strict_success": None,
            "intervals": {"success": list(map(float, bounds))},
            "dstc8": dstc8_scores(means, means["replies"]),
        }


@contextlib.contextmanager
def checkouts():
    """Make them importable on Python 3.11, unable to download, and write their logs to a scratch folder."""
    sample = random.sample
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(mock.patch("sys.path", [*map(str, FOLDERS.values()), *sys.path]))
        stack.enter_context(mock.patch("random.sample", lambda items, k: sample(list(items), k)))
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        if 3 in FOLDERS:
            no_downloads = mock.Mock(cached_path=mock.Mock(side_effect=OSError("tests download nothing")))
            stand_ins = {"sentence_transformers": mock.Mock(), "convlab.util.file_util": no_downloads}
            sys.modules.update(stand_ins)
            stack.callback(lambda: [sys.modules.pop(name) for name in stand_ins])
        yield {version: Checkout(version) for version in FOLDERS}


def scores(user, system, dialogs, seed=0, **options):
    seed_all(seed)
    return evaluate(user, system, dialogs=dialogs, seed=seed, **options)["overall"]


def their_evaluators(found, systems, dialogs, seed):
    for system in systems or (THEIRS, *SYSTEMS):
        yield {"System": system} | {
            f"ConvLab-{version}": checkout.success(system, dialogs, seed)
            for version, checkout in found.items()
            if system != THEIRS or 2 in found
        }


def their_users(found, systems, dialogs, seed):
    goals = {"own goals": {}, "benchmark": {}, "linked": {"linked_goals": True}}
    for system in systems or ("rule", "mappo"):
        for version, checkout in found.items():
            yield {"System": system, "User": f"ConvLab-{version}"} | {
                name: scores(checkout.user(name == "own goals"), system, dialogs, seed, **options)[
                    "strict_success"
                ]
                for name, options in goals.items()
            }


def their_system(found, _, dialogs, seed):
    for user in USERS if 2 in found else ():
        row = {"User": user}
        for version, checkout in found.items():
            report = scores(user, ConvLabSystem(checkout.rule_system()), dialogs, seed)
            row |= {f"ConvLab-{version} {name}": report[name] for name in ("success", "strict_success")}
        yield row


def add_hceds_rows(checkout, path, dialogs, seed):
    from multiwoz_baselines.hceds import tables
    from multiwoz_baselines.nlu import load_nlu
    from multiwoz_baselines.results import read_hceds

    results = read_hceds(path)
    for name, (nlu, policy, multi_intent) in tables.SYSTEMS.items():
        agent = Hearing(load_nlu(nlu), policy, Nlg(multi_intent), seed)
        results["rows"][tables.row_name(name, tables.CONVLAB)] = checkout.text_scores(agent, dialogs, seed)
    write_json(path, results)
    return tables.format_tables(results)


TABLES = {table.__name__.replace("_", "-"): table for table in (their_evaluators, their_users, their_system)}


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option(
    "--system", "systems", multiple=True, help="A name or checkpoint folder, in place of the usual."
)
@click.option(
    "--hceds",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Add the rows of ConvLab-2's user, in English, to this hceds.json of `reproduce hceds`.",
)
@click.option("--dialogs", default=300)
@click.option("--seed", default=0)
def main(tables, systems, hceds, dialogs, seed):
    if not FOLDERS:
        raise click.UsageError("set MULTIWOZ_CONVLAB2 or MULTIWOZ_CONVLAB3 to a checkout's folder")
    if hceds and 2 not in FOLDERS:
        raise click.UsageError("--hceds needs MULTIWOZ_CONVLAB2")
    systems = [os.path.abspath(system) if os.path.isdir(system) else system for system in systems]
    with checkouts() as found:
        for title, table in add_hceds_rows(found[2], hceds, dialogs, seed).items() if hceds else ():
            click.echo(f"{title}\n{table}\n")
        for name in tables or (() if hceds else TABLES):
            rows = list(TABLES[name](found, systems, dialogs, seed))
            click.echo(f"{name}\n{tabulate(rows, 'keys', 'github', floatfmt='.1%')}\n")


if __name__ == "__main__":
    main()
