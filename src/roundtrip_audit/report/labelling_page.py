"""The labelling page. It is given nothing of the judge's, so it can give nothing away."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from roundtrip_audit.checking.answers import HEADER, now
from roundtrip_audit.checking.saved_answers import same_person
from roundtrip_audit.checking.study_id import saved_file, study_id
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json, Texts, digest
from roundtrip_audit.report.choices import Assignment, choices_of, one_line, precedence
from roundtrip_audit.report.markdown import ENVIRONMENT
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.text.diff import page_diff, right_to_left

DATA = re.compile(rb'id="data">({"header": {"format": "hand-labels".*})</script>')


def read_page(path: Path) -> Json:
    """The data in the labelling page at `path`, if any. A file of another kind is refused."""
    if not path.exists():
        return {}
    if not (found := path.is_file() and DATA.search(path.read_bytes())):
        raise AuditError(
            f"{path} exists and is not a labelling page; choose another name, "
            "and say who labels with --annotator"
        )
    return dict(json.loads(found[1]))


def write_page(path: Path, task: Assignment, layout: Layout, offered: Sequence[Json] = ()) -> None:
    """Write a labelling page. It takes the `offered` answers only if the person agrees."""
    person, sample, rubric, answers = task
    study = study_id(layout)
    # A browser may give all local pages one storage, so each study and person has a part of it.
    store = f"roundtrip-audit-{digest(study, person.casefold())}"
    # The page offers what its forerunners stored. Releases c17fa28 and 670af95 used these names.
    names = digest(path.stem, sample), digest(str(layout.root.resolve()), person.casefold())
    former = {f"roundtrip-audit-{name}" for name in names}
    if (replaced := read_page(path)) and same_person(replaced.get("annotator", person), person):
        former |= {replaced["store"], *replaced.get("formerStores", ())}
    data = {
        "header": HEADER,
        "file": saved_file(path, study).name,
        "study": study,
        "written": now(),
        "annotator": person,
        "definitions": rubric.definitions_digest,
        "store": store,
        "formerStores": sorted(former - {store}),
        "earlier": list(answers.values()),
        "offered": list(offered),
        "task": one_line(rubric.task),
        "precedence": precedence(rubric),
        "choices": [
            choice._asdict() | {"examples": [*map(_shown, choice.examples)]}
            for choice in choices_of(rubric)
        ],
        "pairs": [{"key": t.key, **t._asdict(), **_shown(t)} for t in sample],
    }
    # With "<" spelt out, no text can close the script element that holds it.
    embedded = json.dumps(data).replace("<", "\\u003c")
    write_text(path, ENVIRONMENT.get_template("labelling.html").render(data=embedded))


def _shown(texts: Texts) -> Json:
    """A pair's diff, and the direction in which each of its two texts runs."""
    directions = ["rtl" if right_to_left(text) else "ltr" for text in texts]
    return {"diff": page_diff(*texts), "directions": directions}
