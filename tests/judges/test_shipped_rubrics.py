"""The two pairs of rubrics that come with the package."""

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges.rubric import (
    Rubric,
    edited_from,
    has_shipped_wording,
    load_rubric,
    title_of,
)


@pytest.mark.parametrize("name", ["v1", "v2", "v3", "v4"])
def test_an_edited_rubric_is_traced_to_its_own_source(name):
    rubric = load_rubric(name)
    assert has_shipped_wording(rubric) and edited_from(rubric) is None
    content = rubric.model_dump()
    content["categories"]["faithful"]["definition"] += " A changed place is faithful."
    edited = Rubric.model_validate(content)
    assert not has_shipped_wording(edited) and edited_from(edited) == name
    assert title_of(name, rubric) == name
    assert title_of("rubrics/mine.yaml", edited) == f"mine.yaml (edited from {name})"


@pytest.mark.parametrize(
    ("first", "given", "second"),
    [("v1", {}, "v2"), ("v3", {}, "v4"), ("v4", {}, "v3"), ("v3", {"rubric": "v2"}, "v2")],
)
def test_the_second_rater_takes_the_other_rubric_of_the_pair(first, given, second):
    config = load_config([], {"judge": {"rubric": first}, "second_judge": given})
    assert config.second_judge.rubric == second
