"""Question-answering files."""

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.rows import Columns, Row
from roundtrip_audit.files.tables import read_rows
from roundtrip_audit.files.text import tidy
from roundtrip_audit.records import Question

QUESTION_COLUMNS = Columns(
    required={
        "question": ("query", "user_input"),
        "context": ("passage", "knowledge", "document", "retrieved_context"),
        "answer": ("response", "output"),
    },
    optional={"id": (), "supported": ("is_supported", "grounded")},
)
TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "1,0", "supported"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "0,0", "unsupported"), False),
    "": None,
}


def read_questions(source: str) -> list[Question]:
    rows = enumerate(read_rows(source, QUESTION_COLUMNS), 1)
    if questions := [_question(row, number) for number, row in rows]:
        return questions
    raise AuditError(f"{source} has no questions")


def _question(row: Row, number: int) -> Question:
    question, context, answer = (tidy(row[name]) for name in QUESTION_COLUMNS.required)
    if not question or not context:
        raise row.error(f"the {'context' if question else 'question'} is empty")
    supported = row["supported"].strip().casefold()
    if supported not in TRUTH:
        raise row.error(
            f"supported is {row['supported']!r}; write true or false, or leave it empty"
        )
    return Question(row["id"].strip() or str(number), question, context, answer, TRUTH[supported])
