"""Other tools' files. Where a message gives advice, the test takes it from there and follows it."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import yaml

from roundtrip_audit import AuditError, check
from roundtrip_audit.checking.hand_labels import read_hand_labels
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.corpus.sources import paragraphs, text_rows
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.pairs import read_aligned_pairs, read_pairs
from roundtrip_audit.records import Texts

GATES = Texts("Two gates shut.", "Ten gates shut.")
RAIN = Texts('"It rained," I said.', "Rain fell.")
SNOW = Texts("No snow lay.", "Snow lay.")
PAIRS = {"a": GATES, "b": RAIN, "c": SNOW}


def save(name, records):
    frame = pd.DataFrame(records)
    writers = {
        ".jsonl": lambda: Path(name).write_text("\n".join(map(json.dumps, records))),
        ".json": lambda: Path(name).write_text(json.dumps(frame.to_dict("list"))),
        ".csv": lambda: frame.to_csv(name, index=False),
        ".xlsx": lambda: frame.to_excel(name, index=False),
        ".parquet": lambda: frame.to_parquet(name),
        ".feather": lambda: frame.to_feather(name),
    }
    writers[Path(name).suffix]()
    return name


def labels(name, config=None):
    columns = config.label_columns if config else {}
    rows, _ = read_hand_labels([name], PAIRS, {"count": "number"}, columns)
    return sorted((row["person"], row["key"], row["subcategory"] or row["label"]) for row in rows)


def advised(attempt, *headings, choice=0):
    """The settings that a refusal advises, with the user's headings put in."""
    with pytest.raises(AuditError) as refusal:
        attempt()
    advice = re.findall(r"`((?:columns|pairs): [^`]+)`", str(refusal.value))[choice]
    for heading in headings:
        advice = advice.replace("HEADING", heading, 1)
    return load_config([], yaml.safe_load(advice))


def prodigy(texts, answer, **more):
    return {**texts._asdict(), "answer": answer, "_task_hash": 7, "_annotator_id": "li", **more}


SHOWN = [
    prodigy(GATES, "accept", label="number"),
    prodigy(RAIN, "reject", label="added"),
    prodigy(SNOW, "ignore", label="faithful"),
]
KINDS = pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "xlsx", "parquet"])


@KINDS
def test_only_an_accepted_prodigy_label_counts(kind, caplog):
    file = save(f"x.{kind}", SHOWN)
    assert labels(file) == [("li", "a", "number")]
    assert [pair.given_label for pair in read_pairs(file)] == ["number", None, None]
    assert caplog.text.count("(1 marked reject, 1 marked ignore)") == 2


def test_a_rejection_holds_without_prodigys_own_fields():
    file = save("li.jsonl", [{"key": "a", "label": "added", "answer": "reject"}])
    assert labels(file) == []


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_a_prodigy_choice_beats_the_imported_label(kind):
    task = {
        "label": "garbled",
        "options": [{"id": 1, "text": "Number"}, {"id": 2, "text": "added"}],
    }
    records = [
        prodigy(GATES, "accept", accept=[1], **task),
        prodigy(GATES, "accept", accept=[2], **task, _annotator_id="omar"),
        prodigy(RAIN, "accept", accept=[], **task),
        prodigy(SNOW, "reject", accept=[2], **task),
    ]
    assert labels(save(f"x.{kind}", records)) == [("li", "a", "number"), ("omar", "a", "added")]
    assert labels(save(f"x.{kind}", records[:1])) == [("li", "a", "number")]


def argilla(texts, values, states, question="verdict"):
    return {
        **texts._asdict(),
        "label": "garbled",  # metadata
        f"{question}.suggestion": "dropped",
        f"{question}.responses": values,
        f"{question}.responses.users": values and ["li", "omar"],
        f"{question}.responses.status": states,
    }


@KINDS
def test_only_a_submitted_argilla_response_counts(kind, caplog):
    records = [
        argilla(GATES, ["number", "added"], ["submitted", "submitted"]),
        argilla(RAIN, ["faithful", "added"], ["draft", "discarded"]),
        argilla(SNOW, None, None),
    ]
    assert labels(save(f"x.{kind}", records)) == [("li", "a", "number"), ("omar", "a", "added")]
    assert "(1 marked draft, 1 marked discarded)" in caplog.text


def test_argillas_nested_records(caplog):
    def record(texts, **questions):
        responses = {name: [{"value": v, "user_id": "li"}] for name, v in questions.items()}
        suggestions = {"what": {"value": "added"}}
        return {"fields": texts._asdict(), "responses": responses, "suggestions": suggestions}

    records = [record(GATES, what=["number"], kind="count", sure="very"), record(RAIN)]
    assert labels(save("x.jsonl", records)) == [("li", "a", "count")]
    assert labels(save("x.jsonl", records[1:])) == []
    assert "a suggestion is no label" in caplog.text
    file = save("x.jsonl", [record(GATES, first="added", second="number")])
    assert labels(file, advised(lambda: labels(file), choice=1)) == [("li", "a", "number")]


def test_a_label_files_own_headings_leave_the_pairs_alone():
    pairs = save("p.csv", [GATES._asdict() | {"label": "added"}])
    file = save("li.csv", [{"key": "a", "verdict": "number"}])
    config = advised(lambda: labels(file), "verdict")
    assert labels(file, config) == [("li", "a", "number")]
    assert read_pairs(pairs, columns=config.columns)[0].given_label == "added"
    save(file, [{"before": GATES[0], "after": GATES[1], "label": "number"}])
    config = advised(lambda: labels(file), "before", "after")
    assert labels(file, config) == [("li", "a", "number")]
    assert read_pairs(pairs, columns=config.columns)[0].texts == GATES


def test_the_stage_takes_the_setting_and_keeps_the_warning():
    pairs = save("p.csv", [texts._asdict() for texts in PAIRS.values()])
    files = [save("x.jsonl", SHOWN), save("omar.csv", [RAIN._asdict() | {"verdict": "dropped"}])]
    config = load_config(
        [], {"pairs": pairs, "hand_labels": files, "columns": {"hand_label": "verdict"}}
    )
    run_stage("roundtrip", config)
    run_stage("hand_labels", config)
    hand = json.loads(config.layout.calibration_hand.read_text())
    assert [row["label"] for row in hand["rows"]] == ["number", "dropped"]
    assert "2 of its Prodigy answers give no label" in hand["notices"][0]


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "feather"])
def test_a_corpus_of_lists_of_sentences(kind):
    file = save(f"c.{kind}", [{"parts": ["A title", "it goes on."]}, {"parts": ["Next."]}])
    columns = advised(lambda: list(paragraphs(file)), "parts").text_columns
    assert list(filter(None, paragraphs(file, columns))) == ["A title", "it goes on.", "Next."]
    assert [row["text"] for row in text_rows(save("d.csv", [{"text": "Usual."}]), columns)] == [
        "Usual."
    ]


def write_stream(path, *pairs):
    table = pa.Table.from_pylist([texts._asdict() | {"vector": [0.5]} for texts in pairs])
    path.parent.mkdir(parents=True, exist_ok=True)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


def test_a_saved_data_set(caplog):
    for split, shards in {"test": [GATES, RAIN], "train": [SNOW]}.items():
        folder, names = Path("saved", split), [f"data-{n}.arrow" for n in range(len(shards))]
        for name, texts in zip([*names, "cache-1f.arrow"], [*shards, GATES], strict=True):
            write_stream(folder / name, texts)
        state = {"_data_files": [{"filename": name} for name in names]}
        (folder / "state.json").write_text(json.dumps(state))
        (folder / "dataset_info.json").write_text('{"features": {}}')
    Path("saved/dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    assert [pair.texts for pair in read_pairs("saved/test")] == [GATES, RAIN]
    assert [pair.texts for pair in read_pairs("saved")] == [GATES, RAIN, SNOW]
    assert not caplog.text
    (cut := Path("saved/test/data-0.arrow")).write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(AuditError, match=r"data-0\.arrow is not a readable Arrow file"):
        read_pairs("saved")


def test_an_arrow_file_beside_a_table_is_still_passed_over():
    write_stream(Path("runs/a.arrow"), GATES)
    assert [pair.texts for pair in read_pairs("runs")] == [GATES]
    save("runs/state.json", [RAIN._asdict()])
    assert [pair.texts for pair in read_pairs("runs")] == [RAIN]


def fairseq_log(source=None):
    lines = ["2025-01-01 | INFO | fairseq_cli.generate | loading"]
    for n, (original, output) in ((10, RAIN), (2, GATES)):
        lines += [f"S-{n}\t{source or original}", f"T-{n}\t{original}"]
        for text in (output, "Second best."):
            lines += [f"H-{n}\t-0.5\t\u2581 {text}", f"D-{n}\t-0.5\t{text}", f"P-{n}\t-0.1 -0.2"]
    return "\n".join(lines)


def test_fairseqs_log():
    Path("out.log.gz").write_bytes(gzip.compress(fairseq_log().encode()))
    assert [(p.id, p.texts) for p in read_pairs("out.log.gz")] == [("2", GATES), ("10", RAIN)]
    Path("ref.txt").write_text("\n".join([GATES[0], RAIN[0]]))
    config = advised(lambda: read_aligned_pairs("ref.txt", "out.log.gz"))
    assert len(read_pairs(config.pairs)) == 2
    Path("mt.txt").write_text(fairseq_log(source="Etwas."))
    columns = advised(lambda: read_pairs("mt.txt"), choice=1).columns
    assert [pair.texts for pair in read_pairs("mt.txt", columns=columns)] == [GATES, RAIN]


@pytest.mark.parametrize(
    ("more", "message"), [(fairseq_log(), "S-10 comes twice"), ("S-3\tHalf.", "no line D-3")]
)
def test_a_spoilt_log_stops(more, message):
    Path("out.txt").write_text(f"{fairseq_log()}\n{more}")
    with pytest.raises(AuditError, match=message):
        read_pairs("out.txt")


def test_comets_systems_are_conditions():
    def system(output):
        return [{"src": "Zwei Tore.", "ref": GATES[0], "mt": output, "COMET": 0.5}]

    Path("c.json").write_text(json.dumps({"a.txt": system(GATES[0]), "b.txt": system("")}))
    columns = advised(lambda: check("c.json", "chrf"), choice=1).columns
    assert list(check("c.json", "chrf", columns=columns).score) == [0, 1]
    assert [pair.condition for pair in read_pairs("c.json", columns=columns)] == ["a.txt", "b.txt"]
    Path("c.json").write_text(json.dumps({"dev": [GATES._asdict()], "test": [RAIN._asdict()]}))
    with pytest.raises(AuditError, match=r"several lists of records \('dev', 'test'\)"):
        read_pairs("c.json")


@pytest.mark.parametrize("start", ["-0.21\t", "H-4\t-1.5e-05\t", "4\t-0.3\t", "T-4\t", "-0.2104 "])
def test_the_command_cuts_off_what_is_left_of_a_log(start, caplog):
    texts = [GATES[0], RAIN[0]]
    Path("ref.txt").write_text("\n".join(texts))
    Path("OLD").write_text("\n".join(start + text for text in texts))
    assert read_aligned_pairs("ref.txt", "OLD")[0].reconstruction == start + texts[0]
    (warning,) = caplog.messages
    assert warning.startswith("2 of 2 reconstructions start with a field of fairseq's log")
    subprocess.run(["sh", "-c", re.search("`(.+)`", warning)[1]], check=True)
    assert [pair.exact for pair in read_aligned_pairs("ref.txt", "NEW")] == [True, True]
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(
    ("original", "output", "warned"),
    [
        ("We met <<unk>> there.", "We met <unk> there.", True),
        ("We met [UNK] there.", "We met him there.", True),
        ("We met \u2047 there.", "We met \u2047 there.", True),
        ("We met Zoë there.", "We met <unk> there.", False),
        ("-0.2104 was the slope.", "-0.2104 was its slope.", False),
        ("It costs 3.50 now.", "3.50 is the cost.", False),
    ],
)
def test_originals_that_have_lost_words(original, output, warned, caplog):
    read_pairs(save("p.csv", [{"original": original, "reconstruction": output}]))
    assert ["Use the raw references" in message for message in caplog.messages] == [True] * warned


def test_a_pending_argilla_record_counts_only_where_a_response_says_submitted(caplog):
    responses = {"verdict": [{"value": "number", "user_id": "li"}]}
    nested = [
        {"fields": texts._asdict(), "responses": responses, "status": status}
        for texts, status in [(GATES, "completed"), (RAIN, "pending")]
    ]
    assert labels(save("x.jsonl", nested)) == [("li", "a", "number")]
    assert "(1 marked pending)" in caplog.text
    flat = [
        argilla(GATES, ["number", "added"], ["submitted", "draft"]) | {"status": "pending"},
        argilla(RAIN, ["number", "added"], None) | {"status": "pending"},
    ]
    assert labels(save("x.csv", flat)) == [("li", "a", "number")]
