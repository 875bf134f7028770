"""Draw the README's picture: one dialog of the agenda user and the rule system."""

import textwrap
from html import escape
from pathlib import Path

from multiwoz_env.engine.policies import load_policy
from multiwoz_env.evaluation.evaluate import Trial
from multiwoz_env.files import write_text
from multiwoz_env.records.rendering import format_acts, format_goal, in_english
from multiwoz_env.records.transcripts import transcripts

GOAL = {
    "restaurant": {
        "info": {"food": "thai", "area": "west"},
        "fail_info": {"food": "greek", "area": "west"},
        "reqt": ["phone"],
    }
}
WIDTH, MARGIN, LINE = 860, 14, 17
STYLE = (
    "text{font:13px sans-serif;fill:#1f2328}.acts{font:11px monospace;fill:#57606a}"
    ".user{fill:#ddf4ff}.system{fill:#f0f2f4}"
)


def main() -> None:
    players = load_policy("agenda", "user"), load_policy("rule", "system")
    batch = Trial.of(GOAL, 1, 0).play_one(*players, 0)
    (dialog,) = transcripts(batch, batch.all_rows)
    goal = format_goal(dialog["goal"]["restaurant"])
    shapes = [f'<text x="{MARGIN}" y="24">Goal: a restaurant; {escape(goal)}</text>']
    y = 36
    for turn in dialog["turns"][:-2]:
        lines = [("", line) for line in textwrap.wrap(in_english(turn["speaker"], turn["acts"]), 105)]
        lines += [
            ("acts", line) for line in textwrap.wrap(format_acts(turn["acts"]), 105, break_on_hyphens=False)
        ]
        x, height = MARGIN + 110 * (turn["speaker"] == "system"), LINE * len(lines) + 8
        shapes.append(
            f'<rect class="{turn["speaker"]}" x="{x}" y="{y}" width="720" height="{height}" rx="8"/>'
        )
        for number, (kind, line) in enumerate(lines, 1):
            shapes.append(f'<text class="{kind}" x="{x + 10}" y="{y + LINE * number}">{escape(line)}</text>')
        y += height + 5
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 8}"><style>{STYLE}</style>'
    page = '<rect width="100%" height="100%" rx="10" fill="#fff"/>'
    write_text(
        Path(__file__).parents[1] / "docs/images/dialog.svg", "\n".join([head, page, *shapes, "</svg>\n"])
    )


if __name__ == "__main__":
    main()
