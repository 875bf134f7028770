"""TRL's GRPO trains a language model to serve the simulated user, with the env's tools.

Needs `pip install trl`. The model plays as `evaluate --text --model` has it play, so that command can score
the result. It is shown the system prompt, the tools, their results and the user's words, and nothing else.
"""

import json
from pathlib import Path
from typing import Any

import click
import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import add_response_schema, parse_response
from trl.models import unwrap_model_for_generation

import multiwoz_env

FIRST_SEED = 1_000_000  # of generated goals; the benchmark suite is for the end
LONGEST_REPLY = 4000

Message = dict[str, Any]


class Episode:
    """One dialog as tokens. `sampled` marks those of `completion` that the model wrote, and is trained on."""

    def __init__(self, tokenizer: Any, seed: int) -> None:
        self.tokenizer, self.env = tokenizer, multiwoz_env.text_env()
        text, _ = self.env.reset(seed=seed)
        self.messages = [
            {"role": "system", "content": self.env.system_prompt},
            {"role": "user", "content": text},
        ]
        self.prompt = tokenizer.encode(self._rendered(), add_special_tokens=False)
        self.completion: list[int] = []
        self.sampled: list[int] = []
        self.done = False

    def _rendered(self) -> str:
        return self.tokenizer.apply_chat_template(
            self.messages,
            tools=self.env.tools,
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )

    def _answers(self, message: Message) -> list[Message]:
        """The results of the message's tool calls or, if it has none, what the user says to it."""
        if calls := [call["function"] for call in message.get("tool_calls") or ()]:
            results = [self.env.call(call["name"], call["arguments"]) for call in calls]
            return [{"role": "tool", "content": json.dumps(result)} for result in results]
        text, _, terminated, truncated, _ = self.env.step(message["content"][:LONGEST_REPLY])
        self.done = terminated or truncated
        return [{"role": "user", "content": text}]

    def play(self, ids: list[int], max_length: int) -> None:
        """Take one message of the model's. One that was cut off ends the dialog."""
        context, end = self.prompt + self.completion, self.tokenizer.eos_token
        self.completion += ids
        self.sampled += [1] * len(ids)
        if ids[-1] != self.tokenizer.eos_token_id:
            self.done = True
            return
        message = parse_response(self.tokenizer, ids, prefix=context, tools=self.env.tools)
        self.messages.append(message)
        closed = self._rendered().count(end)
        self.messages += self._answers(message)
        # Only the new text is tokenized, so that the model's own tokens stay as they were sampled.
        added = self.tokenizer.encode(self._rendered().split(end, closed)[-1], add_special_tokens=False)
        self.done |= len(self.completion) + len(added) >= max_length
        if not self.done:
            self.completion += added
            self.sampled += [0] * len(added)

    def reward(self) -> float:
        """`strict_f1`, and a little for each request that was answered, since at first no dialog succeeds."""
        scores = self.env.score()
        return scores["strict_f1"] + 0.1 * (scores["inform_f1"] or 0)


def sample(model: Any, trainer: GRPOTrainer, episodes: list[Episode]) -> list[list[int]]:
    """The next message in each episode."""
    tokenizer = trainer.processing_class
    contexts = {"input_ids": [episode.prompt + episode.completion for episode in episodes]}
    inputs = tokenizer.pad(contexts, padding_side="left", return_tensors="pt").to(model.device)
    outputs = model.generate(**inputs, generation_config=trainer.generation_config)
    rows, end = outputs[:, inputs["input_ids"].shape[1] :].tolist(), tokenizer.eos_token_id
    return [ids[: ids.index(end) + 1] if end in ids else ids for ids in rows]


def rollout(prompts: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
    """A dataset's prompt is only a seed. A group shares it, and so has one goal and one user."""
    episodes = [Episode(trainer.processing_class, int(seed)) for seed in prompts]
    with unwrap_model_for_generation(trainer.model_wrapped, trainer.accelerator) as model, torch.no_grad():
        while playing := [episode for episode in episodes if not episode.done]:
            for episode, ids in zip(playing, sample(model, trainer, playing), strict=True):
                episode.play(ids, trainer.args.max_completion_length)
    return {
        "prompt_ids": [episode.prompt for episode in episodes],
        "completion_ids": [episode.completion for episode in episodes],
        "env_mask": [episode.sampled for episode in episodes],
        "logprobs": None,
        "score": [episode.reward() for episode in episodes],
    }


def dialog_score(score: list[float], **_: Any) -> list[float]:
    return score


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", default="Qwen/Qwen3-0.6B", help="A name on the Hugging Face Hub, or a folder.")
@click.option("--chat-template", type=Path, help="A Jinja file, for a model whose own template has no tools.")
@click.option("--steps", default=500, type=click.IntRange(1), help="Each plays one goal.")
@click.option("--group", default=8, type=click.IntRange(2), help="Dialogs for each goal.")
@click.option("--message-tokens", default=200, type=click.IntRange(1))
@click.option(
    "--dialog-tokens", default=4000, type=click.IntRange(1), help="After which a dialog is cut off."
)
@click.option("--out", default="runs/grpo")
def main(
    model: str,
    chat_template: Path | None,
    steps: int,
    group: int,
    message_tokens: int,
    dialog_tokens: int,
    out: str,
) -> None:
    tokenizer = AutoTokenizer.from_pretrained(model)
    if chat_template:
        tokenizer.chat_template = chat_template.read_text(encoding="utf-8")
    config = GRPOConfig(
        output_dir=out,
        max_steps=steps,
        num_generations=group,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=group,
        max_completion_length=dialog_tokens,
        generation_kwargs={"max_new_tokens": message_tokens},
        bf16=torch.cuda.is_available(),
        logging_steps=1,
    )
    trainer = GRPOTrainer(
        model,
        reward_funcs=dialog_score,
        args=config,
        train_dataset=Dataset.from_dict({"prompt": [str(FIRST_SEED + step) for step in range(steps)]}),
        processing_class=add_response_schema(tokenizer),
        rollout_func=rollout,
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
