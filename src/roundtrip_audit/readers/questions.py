"""Reading a user's file of questions, contexts and answers."""

import logging
from collections.abc import Mapping

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.mishaps import Report, markup, numbered, warn_of
from roundtrip_audit.readers.rows import AS_HEADED, Columns, Row
from roundtrip_audit.readers.tables import read_rows
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Question

GENERATED = (
    *("response", "output", "prediction", "completion", "generation", "actual_output"),
    *("generated_answer", "predicted_answer", "model_answer", "model_response", "model_output"),
    *("llm_answer", "llm_response", "llm_output"),
)
# Beside one of these headings, `context` may well be the gold context, not the retrieved one.
RETRIEVED = ("contexts", "retrieved_context", "retrieved_contexts", "retrieval_context")
QUESTION_COLUMNS = Columns(
    required={
        "question": ("query", "user_input"),
        "context": ("passage", "passages", "knowledge", "document", "documents", *RETRIEVED),
        "answer": GENERATED,
    },
    optional={"id": (), "supported": ("is_supported", "grounded")},
    rivals={"context": RETRIEVED},
    lists={"context"},
)
TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "1,0", "supported"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "0,0", "unsupported"), False),
    "": None,
}

log = logging.getLogger(__name__)


def read_questions(
    source: str, columns: Mapping[str, str] = AS_HEADED, report: Report = warn_of
) -> list[Question]:
    if not (rows := list(read_rows(source, QUESTION_COLUMNS.under(columns)))):
        raise AuditError(f"{source} has no questions")
    report(list(markup(numbered(rows), "answer", "context")))
    if not any(row["context"].strip() for row in rows):
        log.warning(
            "Every context in %s is empty, so no answer is supported. If the passages are under "
            "another heading, name it with `columns: {context: HEADING}`.",
            source,
        )
    return [_question(row, number) for number, row in enumerate(rows, 1)]


def _question(row: Row, number: int) -> Question:
    question, context, answer = (tidy(row[name]) for name in QUESTION_COLUMNS.required)
    if not question:
        raise row.error("the question is empty")
    supported = row["supported"].strip().casefold()
    if supported not in TRUTH:
        raise row.error(
            f"supported is {row['supported']!r}; write true or false, or leave it empty"
        )
    return Question(row["id"].strip() or str(number), question, context, answer, TRUTH[supported])
