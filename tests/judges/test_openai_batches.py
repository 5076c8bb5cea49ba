"""Several pairs in one call: token limits, halving, and joining answers to their pairs."""

from collections import Counter
from itertools import pairwise
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.judges import llm as llm_judge
from roundtrip_audit.records import Texts
from support.farms import LABELS, TEXTS
from support.servers import answer_to, completion, error


@pytest.mark.parametrize("batch_size", [1, 6])
@pytest.mark.parametrize(
    ("refusal", "times_alone"),
    [
        (error(403, message="Moderation flagged this input: no access."), 1),
        (error(403), 1),
        (error(400, code="content_filter"), 1),
        (completion(None, "content_filter"), 3),
    ],
)
def test_one_moderated_pair_is_one_failed_pair(judge, chat, batch_size, refusal, times_alone):
    chat.script = lambda _, data: "Farm 1" in str(data) and refusal
    assert judge(batch_size=batch_size, max_failed_share=0.2) == ["faithful", None, *LABELS[2:]]
    alone = [data for data in chat.asked if len(data.get("pairs", [data])) == 1]
    assert sum("Farm 1" in str(data) for data in alone) == times_alone


@pytest.mark.parametrize(
    ("message", "limits"),
    [
        ("max_tokens is too large: 24000. At most 8,192 completion tokens.", [24000, 8192]),
        ("The range of max_tokens is [1, 8192] for m-20250101", [24000, 8192]),
        ("The maximum context length is 9000, and 808 are taken", [24000, 12000, 6000]),
        ("max_completion_tokens is too high", [24000, 12000, 6000]),
    ],
)
def test_a_batch_keeps_under_the_models_cap(judge, chat, message, limits):
    def script(number, _):
        return chat.requests[number - 1]["max_completion_tokens"] > 8192 and error(
            400, message=message, param="max_completion_tokens"
        )

    chat.script = script
    assert judge(batch_size=6, max_tokens=4000, attempts=1) == LABELS
    assert [request["max_completion_tokens"] for request in chat.requests] == limits


def test_a_batch_that_the_cap_cuts_is_halved(judge, chat):
    def script(number, data):
        if chat.requests[number - 1]["max_completion_tokens"] > 300:
            return error(400, message="max_tokens can't pass 300")
        return len(data["pairs"]) > 3 and completion('{"verdicts": [', "length")

    chat.script = script
    assert judge(batch_size=6, max_tokens=100, attempts=1) == LABELS
    assert [len(data["pairs"]) for data in chat.asked] == [6, 6, 3, 3]


def shifted(answers):
    ids = [answer["id"] for answer in answers]
    return [answer | {"id": id} for answer, id in zip(answers, ids[1:] + ids[:1], strict=True)]


@pytest.mark.parametrize(
    ("damage", "asked_again"),
    [
        (lambda answers: answers[::-1], []),
        (lambda answers: answers[2:], [2]),
        (lambda answers: [*answers, answers[0] | {"label": "garbled"}], [1]),
        (lambda answers: [answers[0] | {"id": "7"}, *answers[1:]], [1]),
        (lambda answers: answers[:3] + shifted(answers[3:]), [3]),
    ],
)
def test_a_batch_is_joined_by_id_and_checked(judge, chat, damage, asked_again):
    def script(number, data):
        return number == 1 and completion({"verdicts": damage(answer_to(data)["verdicts"])})

    chat.script = script
    assert judge(batch_size=50) == LABELS
    assert [len(data["pairs"]) for data in chat.asked] == [6, *asked_again]
    assert [pair["original"] for pair in chat.asked[0]["pairs"]] != [t.original for t in TEXTS]


@given(st.sets(st.builds(Texts, st.sampled_from("abcde"), st.text("xyz"))), st.integers(1, 6))
def test_batches_are_fewest_and_keep_like_openings_apart(pairs, size):
    batches = llm_judge.make_batches(list(pairs), size)
    assert sorted(pair for batch in batches for pair in batch) == sorted(pairs)
    assert len(batches) == ceil(len(pairs) / size) and all(len(one) <= size for one in batches)
    for start, total in Counter(pair.original for pair in pairs).items():
        most = max(sum(pair.original == start for pair in batch) for batch in batches)
        assert most == ceil(total / len(batches))


def test_two_outputs_of_one_sentence_are_not_neighbours():
    (batch,) = llm_judge.make_batches([Texts(a, b) for a in "abcde" for b in "xy"], 10)
    assert all(one.original != other.original for one, other in pairwise(batch))


def test_originals_that_open_alike_still_share_calls(judge, chat):
    texts = [
        Texts(f"The old ferry set out with {n} sheep.", "The ferry took 7.") for n in range(200)
    ]
    assert judge(texts, batch_size=50) == ["number"] * 7 + ["faithful"] + ["number"] * 192
    assert [len(data["pairs"]) for data in chat.asked] == [50] * 4
