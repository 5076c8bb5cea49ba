"""A chat model that gives the log-probabilities of given answers, or generates a few lines.

The answers' tokens form a tree, in which a token attends only to those on its own path. So one
pass over a question gives what a pass for each answer would, and several questions can share it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import copy, deepcopy
from datetime import date
from functools import partial
from itertools import chain, takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from roundtrip_audit.errors import AuditError, TooLong
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.devices import after_trial, in_threads, inference
from roundtrip_audit.models.int8 import RotatedLinear
from roundtrip_audit.models.loading import DTYPES, pick_device, pretrained

MAX_TOKENS = 2048  # of a question with its answers, which bounds the memory of a pass
LOADING_TURNS = 4
TRIAL_LAYERS = 2  # the whole model would take a CPU too long, and too much memory in fp32
# Some templates state today's date, which would change the answers overnight.
TODAY, FIXED_DAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)"""), date(2025, 7, 1)
TEMPLATE_OPTIONS = {"enable_thinking": False, "tokenize": False, "add_generation_prompt": True}

Tokens = tuple[int, ...]
Endings = Sequence[tuple[str, Sequence[str]]]  # each opening of an answer, with its endings


class Conversation(NamedTuple):
    """A prompt prefix that the model has read: its turns, its number of tokens and its KV cache."""

    turns: Sequence[str]
    length: int
    past: Any


class Tree(NamedTuple):
    """A question's candidate answers as a tree of tokens, with a group for each opening."""

    answers: list[list[Tokens]]
    forks: list[dict[Tokens, list[int]]]
    nodes: list[Tokens]  # the path to each token that the model has to read


class ChatModel:
    def __init__(self, name: str, precision: str, device: str) -> None:
        self.tokenizer = chat_tokenizer(name)
        self.model = _in_int8(name) if precision == "int8" else _open(name, DTYPES[precision])
        self.dtype = DTYPES[precision.replace("int8", "fp32")]
        self.config = self.model.config.get_text_config()
        self.layer_types = set(getattr(self.config, "layer_types", None) or ())
        plain = self.layer_types <= {"full_attention", "sliding_attention"}
        if not (plain and self.model.is_backend_compatible()):
            raise AuditError(f"{name} can't be used: its layers are not those of plain attention")
        markers = [token for token in self.tokenizer.get_added_vocab() if token.strip()[1:]]
        self.markers = re.compile("|".join(map(re.escape, markers)))
        if precision != "int8":
            self.model.to(after_trial(name, pick_device(device), device, self._trial))

    def _trial(self, device: torch.device) -> list[Tensor]:
        """Score a few answers on this device, with an fp32 copy of the model's first layers."""
        stacks = (part for part in self.model.modules() if isinstance(part, torch.nn.ModuleList))
        depth = self.config.num_hidden_layers
        cut = {id(each): deepcopy(each[:TRIAL_LAYERS]) for each in stacks if len(each) == depth}
        small = copy(self)
        small.model, small.dtype = deepcopy(self.model, cut).to(device).float(), torch.float32
        endings = [("It is", [" open.", " closed for good.", " closed today."])]
        return [torch.tensor(small.weigh(small.read(["Hello", "Hi"]), "Is it open?", endings))]

    @inference()
    def read(self, turns: Sequence[str]) -> Conversation:
        """Prefill the KV cache with these turns, up to where the next question would begin."""
        start = _shared_start([self.prompt([*turns, question]) for question in "aZ"])
        tokens = start[:-1]  # the last may merge with a question's first characters
        if len(tokens) >= (most := self.config.max_position_embeddings):
            raise TooLong(f"The instructions take {len(tokens)} tokens, and the model reads {most}")
        ids, past = torch.tensor([tokens], device=self.model.device), DynamicCache()
        self.model.base_model(ids, past_key_values=past, use_cache=True)
        return Conversation(turns, len(tokens), past)

    def weigh(self, after: Conversation, question: str, endings: Endings) -> list[list[float]]:
        """For each opening of an answer, give the log-probability of each of its endings.

        Wherever the endings' tokens differ, the softmax is over those tokens alone. No ending may
        be the start of another.
        """
        return self.weigh_trees(after, [self.tree(after, question, endings)])[0]

    def weigh_all(self, after: Conversation, trees: Sequence[Tree]) -> list[list[list[float]]]:
        """Score the answers of many questions, packing as many as fit into each forward pass."""
        weigh = partial(self.weigh_trees, after)
        return in_batches(weigh, trees, MAX_TOKENS, "", lambda t: len(t.nodes), by_length=True)

    def tree(self, after: Conversation, question: str, endings: Endings) -> Tree:
        asked = self.prompt([*after.turns, question])[after.length :]
        answers = [
            [asked + self._encode(self._as_text(opening + ending)) for ending in choices]
            for opening, choices in endings
        ]
        forks = [_forks(group) for group in answers]
        room = min(MAX_TOKENS, self.config.max_position_embeddings - after.length)
        nodes: dict[Tokens, int] = {}
        for path in chain(*forks):
            for depth in range(len(path)):
                if nodes.setdefault(path[: depth + 1], len(nodes)) >= room:
                    raise TooLong(f"the texts take over {room} tokens, the most that are read")
        return Tree(answers, forks, [*nodes])

    @inference()
    def weigh_trees(self, after: Conversation, trees: list[Tree]) -> list[list[list[float]]]:
        """Score the answers of some questions in one forward pass."""
        states = self._states(after, [path for tree in trees for path in tree.nodes])
        forks = [fork for tree in trees for group in tree.forks for fork in group.items()]
        choices = torch.tensor([t for _, tokens in forks for t in tokens], device=self.model.device)
        head, steps = self.model.get_output_embeddings(), []
        for (path, _), ids in zip(forks, choices.split([len(t) for _, t in forks]), strict=True):
            bias = None if head.bias is None else head.bias[ids].float()
            steps.append(linear(states[path].float(), head.weight[ids].float(), bias))
        chances = iter(torch.cat([logits.log_softmax(0) for logits in steps]).tolist())

        def totals(group: list[Tokens], its_forks: dict[Tokens, list[int]]) -> list[float]:
            step = {(*path, t): next(chances) for path, tokens in its_forks.items() for t in tokens}
            return [sum(step[p] for p in step if a[: len(p)] == p) for a in group]

        return [[*map(totals, tree.answers, tree.forks)] for tree in trees]

    @inference()
    def write(
        self, after: Conversation, question: str, opening: str, lines: int, tokens_a_line: int
    ) -> list[str]:
        """Continue an answer greedily, for up to this many lines."""
        step = self.prompt([*after.turns, question])[after.length :]
        step += self._encode(self._as_text(opening))
        past, head = _fork(after.past), self.model.get_output_embeddings()
        written: list[int] = []
        for _ in range(lines * tokens_a_line):
            ids = torch.tensor([step], device=self.model.device)
            states = self.model.base_model(ids, past_key_values=past, use_cache=True)[0]
            step = (int(head(states[0, -1].to(head.weight.dtype)).argmax()),)
            if step[0] == self.tokenizer.eos_token_id:
                break
            written += step
            if self.tokenizer.decode(written).count("\n") >= lines:
                break
        return self.tokenizer.decode(written).splitlines()[:lines]

    def prompt(self, turns: Sequence[str]) -> Tokens:
        """Encode turns that begin and end with the user's, up to the start of the answer."""
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": self._as_text(turn)}
            for index, turn in enumerate(turns)
        ]
        template = self.tokenizer.get_chat_template()
        dated = TODAY.sub(lambda call: repr(FIXED_DAY.strftime(call[2])), template)
        return self._encode(
            self.tokenizer.apply_chat_template(messages, chat_template=dated, **TEMPLATE_OPTIONS)
        )

    def _encode(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _as_text(self, text: str) -> str:
        """Put a space into each marker, such as <|im_end|>, so that it is read as characters."""
        return self.markers.sub(lambda marker: f"{marker[0][0]} {marker[0][1:]}", text)

    def _states(self, after: Conversation, paths: Sequence[Tokens]) -> dict[Tokens, Tensor]:
        """Give the model's last state at the end of each path, from one pass over their tree."""
        nodes = {path: node for node, path in enumerate(dict.fromkeys(paths))}
        sees = torch.eye(len(nodes), dtype=torch.bool)
        for path, node in nodes.items():
            sees[node] |= sees[nodes.get(path[:-1], node)]
        device = self.model.device
        positions = torch.tensor([after.length + len(path) - 1 for path in nodes], device=device)
        (states,) = self.model.base_model(
            torch.tensor([[path[-1] for path in nodes]], device=device),
            attention_mask=self._mask(sees.to(device), positions, after.length),
            position_ids=positions[None],
            past_key_values=_fork(after.past),
            use_cache=True,
        ).last_hidden_state
        return dict(zip(nodes, states, strict=True))

    def _mask(self, sees: Tensor, positions: Tensor, earlier: int) -> Tensor | dict[str, Tensor]:
        """Hide other paths from each token, and in a sliding layer whatever is too far back."""
        hidden = torch.cat([sees.new_zeros(len(sees), earlier), ~sees], 1)
        every = torch.cat([torch.arange(earlier, device=sees.device), positions])
        distance = positions[:, None] - every
        too_far = distance >= (getattr(self.config, "sliding_window", None) or torch.inf)
        full, sliding = (
            (mask.to(self.dtype) * torch.finfo(self.dtype).min)[None, None]
            for mask in (hidden, hidden | too_far)
        )
        if "sliding_attention" in self.layer_types:
            return {"full_attention": full, "sliding_attention": sliding}
        return full if self.layer_types else sliding


def chat_tokenizer(name: str) -> Any:
    tokenizer = pretrained(AutoTokenizer.from_pretrained, name)
    if not tokenizer.chat_template:
        raise AuditError(f"{name} is not a chat model: its tokenizer has no chat template")
    return tokenizer


def _fork(past: Any) -> Any:
    """Copy a KV cache so that it can grow apart. A pass replaces tensors, so they can be shared."""
    fork = copy(past)
    fork.layers = list(map(copy, past.layers))
    return fork


def _shared_start(rows: Sequence[Tokens]) -> Tokens:
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return tuple(column[0] for column in shared)


def _forks(answers: Sequence[Tokens]) -> dict[Tokens, list[int]]:
    """Find each prefix at which the answers diverge, and the tokens that may follow it."""
    following, shared = defaultdict(set), len(_shared_start(answers))
    for answer in answers:
        for depth in range(shared, len(answer)):
            following[answer[:depth]].add(answer[depth])
    return {path: sorted(tokens) for path, tokens in following.items() if len(tokens) > 1}


def _open(name: str, dtype: torch.dtype | str) -> Any:
    return pretrained(AutoModelForCausalLM.from_pretrained, name, dtype=dtype).eval()


def _in_int8(name: str) -> Any:
    """Load a model with its linear layers in int8, and the rest of its arithmetic in fp32."""
    model = _open(name, "auto")
    body = model.base_model
    paths = [path for path, part in body.named_modules() if isinstance(part, torch.nn.Linear)]
    # Weights stay in memory until their file is closed, so it is reopened for each share of layers.
    for some in (paths[turn::LOADING_TURNS] for turn in range(LOADING_TURNS)):
        stored = map(_open(name, "auto").base_model.get_submodule, some)
        for path, layer in zip(some, in_threads(RotatedLinear, stored), strict=True):
            body.set_submodule(path, layer)
    body.layers.float()
    body.norm.float()
    body.embed_tokens.register_forward_hook(lambda _, __, vectors: vectors.float())
    return model
