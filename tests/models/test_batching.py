import pytest
import torch

from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import in_batches


def test_a_batch_that_runs_out_of_memory_comes_again_in_halves():
    batches = []

    def shout(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        batches.append(batch)
        return map(str.upper, batch)

    assert in_batches(shout, ["a", "bbb", "cc", "d", "e"], 8, "") == ["A", "BBB", "CC", "D", "E"]
    assert batches == [["bbb", "cc"], ["a", "d"], ["e"]]


def test_a_batch_by_length_counts_its_padding():
    batches = []
    texts = ["a", "bbbbbbb", "ccc", "d", "ee", "f"]
    in_batches(lambda batch: batches.append(batch) or batch, texts, 6, "", by_length=True)
    assert batches == [["bbbbbbb"], ["ccc", "ee"], ["a", "d", "f"]]


@pytest.mark.parametrize(
    ("error", "raised"), [(MemoryError(), AuditError), (RuntimeError("bad shape"), RuntimeError)]
)
def test_what_halving_cannot_mend_is_raised(error, raised):
    def fail(batch):
        raise error

    with pytest.raises(raised):
        in_batches(fail, ["a", "b"], 2, "")
