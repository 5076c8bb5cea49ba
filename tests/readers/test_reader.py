import csv
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers import text as text_files
from roundtrip_audit.readers.pairs import read_pairs
from roundtrip_audit.readers.spreadsheet import write_csv
from roundtrip_audit.records import Texts
from support.project import Project
from support.servers import serve

HEADER = ["id", "original", "reconstruction", "cosine", "label"]
ROWS = [
    [
        "007",
        'Zoë said "no"; twice, in fact.',
        "Zoë said no.\nTwice.",
        "0.95",
        "entity-substitution",
    ],
    ["1.10", "NA", "", "", ""],
    ["x", "1/2", "007", "1", "number"],
]
EXPECTED = [
    ("007", ROWS[0][1], ROWS[0][2], 0.95, "entity-substitution"),
    ("1.10", "NA", "", None, None),
    ("x", "1/2", "007", 1, "number"),
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def read(source):
    return [
        (p.id, p.original, p.reconstruction, p.cosine, p.given_label) for p in read_pairs(source)
    ]


def delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


TOP = "original,reconstruction\n"
CLEAN = delimited([HEADER, *ROWS])
AS_SAVED = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.encode("cp1252"),
    "mac.csv": CLEAN.replace("\r\n", "\r").encode(),
    "german.csv": delimited([HEADER, *ROWS], delimiter=";").replace("0.95", "0,95").encode(),
    "tabs.tsv": delimited([HEADER, *ROWS], delimiter="\t").encode(),
    "excel.txt": delimited([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "titled.csv": delimited([["Run 3, final"], [], HEADER, [""] * 5, *ROWS, []]).encode(),
    "renamed.csv": delimited([[" ID", "Source ", "OUTPUT", "Cosine Similarity", "Label"], *ROWS])
    .replace("entity-substitution", " Entity Substitution")
    .encode(),
    "packed.CSV.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True).encode("utf-8-sig"),
    "records.json": FRAME.to_json(orient="records", indent=2).encode(),
    "columns.json": FRAME.to_json().encode(),
    "lists.json": json.dumps(FRAME.to_dict("list")).encode(),
    "wrapped.json": json.dumps({"name": "x", "data": FRAME.to_dict("records")}).encode(),
    "table.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it(name):
    Path(name).write_bytes(AS_SAVED[name])
    assert read(name) == EXPECTED


def test_a_workbook_with_notes_and_a_title():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    assert read("book.xlsx") == EXPECTED


def test_an_equals_sign_and_a_decomposed_accent_stay_text():
    pd.DataFrame({"original": ["= cafe\u0301"], "output": ["= café"]}).to_excel("book.xlsx")
    assert [pair.texts for pair in read_pairs("book.xlsx")] == [("= café", "= café")]


def test_folders_and_globs():
    Path("runs [1]").mkdir()
    for name, rows in (("a.csv", ROWS[:1]), ("b.csv", ROWS[1:]), (".hidden.csv", ROWS)):
        Path("runs [1]", name).write_text(delimited([HEADER, *rows]), newline="")
    assert read("runs [1]") == read("runs*/*.csv") == EXPECTED


@pytest.mark.parametrize("first", ['"Go," she said.', '"Half a quote', '"Stop."'])
def test_unquoted_tsv_keeps_its_quotes(first):
    rows = [(first, 'He said "so" too.'), ("Second one.", 'Its end."')]
    Path("p.tsv").write_text("\n".join(map("\t".join, [("original", "reconstruction"), *rows])))
    assert [pair.texts for pair in read_pairs("p.tsv")] == rows


def test_sentences_are_shared_between_conditions_and_repeats_are_not():
    rows = [["A.", "B.", name] for name in ("greedy", " Greedy", "nucleus")]
    Path("p.csv").write_text(delimited([["original", "reconstruction", "strategy"], *rows]))
    first, repeat, other = read_pairs("p.csv")
    assert first.sentence == other.sentence != repeat.sentence
    assert repeat.condition == "greedy"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "a,b\n1,2", r"p.csv, row 1: no column 'original'.*found 'a', 'b'"),
        ("p.csv", "source,reference,output\na,b,c", "'source' and 'reference' could each be"),
        ("p.csv", "original,reconstruction\nYes, sir,Yes", "row 2: 3 cells under 2"),
        ("p.csv", "original,reconstruction,id\nYes,Yes,1\nYes", "row 3: 1 cells"),
        ("p.csv", 'original,reconstruction\na,b\n"c,d\ne,f', "row 3: broken quoting"),
        ("p.csv", "original,reconstruction\n,b", "row 2: the original is empty"),
        ("p.csv", "original,reconstruction,label\na,b,wrong", "row 2: 'wrong' is not a label"),
        ("p.csv", "original,reconstruction,cosine\na,b,95", "row 2: cosine is 95"),
        ("p.csv", "original,reconstruction,cosine\na,b,high", "not a number"),
        ("p.csv", "original;reconstruction;tokens\na;b;1.000", "ambiguous"),
        ("p.csv", "original,reconstruction,strategy\na,b,x\na,b,", "row 3: the strategy is empty"),
        ("p.csv", "original,reconstruction\n", "has no pairs"),
        ("p.csv", "", "is empty"),
        ("p.csv", "x" * 1_000_001, "line 1: over the limit"),
        ("p.csv", f"{TOP}Поезд прибыл в Москву.,Поезд прибыл в Киев.".encode("cp1251"), "as UTF-8"),
        ("p.csv", f"{TOP}Łódź leży w Polsce.,Kraków leży w Polsce.".encode("cp1250"), "as UTF-8"),
        ("p.csv", f"{TOP}今日は雨です。,明日は晴れです。".encode("shift_jis"), "as UTF-8"),
        ("p.jsonl", '{"original": "a", "reconstruction": "b"}\n{"orig', "line 2: not valid JSON"),
        ("p.jsonl", '{"original": "a", "output": "b"}\n\n{"original": "a"}', "line 3: no column"),
        ("p.jsonl", '{"original": ["a"], "reconstruction": "b"}', "original is a list"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.xlsx", "not a workbook", "not a readable xlsx"),
        ("p.parquet", "not parquet", "not a readable Parquet"),
        ("p.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-20], "can't be read"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_wrong_is_named(name, content, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(AuditError, match=message):
        read(name)


def test_the_size_limit_holds_after_unpacking(monkeypatch):
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 1000)
    Path("p.csv.gz").write_bytes(gzip.compress(b"a" * 5000))
    with pytest.raises(AuditError, match="over the limit"):
        read("p.csv.gz")


TEXT = st.text("ab é,;\t|\"'\n=#\\\u2028", max_size=12).map(lambda text: f"x{text}".strip())


@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5),
    st.sampled_from(",;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_survives_csv(rows, delimiter, encoding, quoting):
    table = delimited([("original", "reconstruction"), *rows], delimiter=delimiter, quoting=quoting)
    Path("p.csv").write_bytes(table.encode(encoding))
    assert [pair.texts for pair in read_pairs("p.csv")] == rows


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5), st.booleans())
def test_any_text_survives_json_lines(rows, escaped):
    records = ({"reference": first, "hypothesis": second} for first, second in rows)
    Path("p.jsonl").write_text("\n".join(json.dumps(r, ensure_ascii=escaped) for r in records))
    assert [pair.texts for pair in read_pairs("p.jsonl")] == rows


def test_a_corpus_from_a_table():
    Path("c.jsonl").write_text('{"title": "T", "text": "One.\\nTwo."}\n{"text": "NA"}')
    Path("c.json").write_text('["One.", "Two.", "NA"]')
    assert list(paragraphs("c.jsonl")) == list(paragraphs("c.json")) == ["One.", "Two.", "NA"]


def test_a_hub_dataset(tmp_path):
    commit, files = "a" * 40, {"data/a.csv": ROWS[:1], "data/more/b.csv": ROWS[1:], "c.csv": ROWS}

    def hub(handler, body):
        if handler.path == "/api/datasets/lab/pairs/revision/refs%2Fconvert%2Fparquet":
            listed = [{"rfilename": name} for name in files]
            return 200, {}, {"id": "lab/pairs", "sha": commit, "siblings": listed}
        if rows := files.get(handler.path.removeprefix(f"/datasets/lab/pairs/resolve/{commit}/")):
            headers = {"ETag": f'"{len(rows)}"', "X-Repo-Commit": commit}
            return 200, headers, delimited([HEADER, *rows]).encode()
        return 404, {}, b""

    def ids(path):
        source = f"hf://datasets/lab/pairs@refs/convert/parquet/{path}"
        lines = project.command("judge", source, "--backend", "given").stdout.splitlines()
        return [json.loads(line)["id"] for line in lines]

    project = Project(tmp_path)
    with serve(hub) as url:
        project.environment = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hub")}
        assert ids("c.csv") == ids("data") == ids("data/**/*.csv") == ["007", "1.10", "x"]
        absent = project.command("judge", "hf://datasets/lab/other/x.csv", succeeds=False).stderr
    assert "can't be downloaded" in absent
    project.environment["HF_HUB_OFFLINE"] = "1"
    assert ids("data/more") == ["1.10", "x"]


AWKWARD = st.text("-=+@' a,\"é", max_size=5)


@given(
    st.lists(
        st.tuples(AWKWARD.map("{}x".format), AWKWARD, st.sampled_from(["-1", "b"])), min_size=1
    )
)
def test_our_own_table_of_pairs_reads_back(rows):
    cells = [(*row, row[2], Texts(*row[:2]).key) for row in rows]
    write_csv(Path("pairs.csv"), ["original", "reconstruction", "id", "condition", "key"], cells)
    assert [(*p.texts, p.id, p.condition, p.key) for p in read_pairs("pairs.csv")] == cells


def test_a_users_own_apostrophe_stays():
    Path("p.csv").write_text(f"{TOP}'-ish' is a suffix.,-ish is a suffix.")
    assert read_pairs("p.csv")[0].original == "'-ish' is a suffix."


def test_a_file_that_is_not_wholly_utf_8_gets_a_warning(caplog):
    Path("p.csv").write_bytes(f"{TOP}Zoë met André.,He didn’t go.\n".encode())
    read("p.csv")
    assert not caplog.text
    Path("p.csv").write_bytes(Path("p.csv").read_bytes() + b"caf\xe9,x")
    read("p.csv")
    assert "p.csv is not UTF-8; reading it as Windows-1252" in caplog.text


@pytest.mark.parametrize("junk", ["错误" * 40, "ÃÂ" * 99, "é§¤" * 70, "\x1b[0m#$" * 50, "ก็" * 300])
@pytest.mark.parametrize("padding", ["", " "])  # only an even length could be UTF-16
def test_valid_utf_8_is_read_as_such_whatever_a_decoder_wrote(junk, padding):
    Path("p.csv").write_text(f"{TOP}Zoë didn’t go.,{junk}{padding}", "utf-8")
    assert read_pairs("p.csv")[0].texts == ("Zoë didn’t go.", junk)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_valid_utf_8_is_read_as_such(text):
    Path("p.txt").write_bytes(text.encode())
    assert text_files.read_text(Path("p.txt")) == text
