"""A pairs file's other columns, its documents, and its lengths when it has no token counts."""

import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, compare
from roundtrip_audit.readers.pairs import read_pairs

QUICK = {"judge": {"backend": "given"}, "second_judge": None, "analysis": {"resamples": 100}}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("roundtrip_audit.report.figures.FIGURES", {})


def pairs(count, **columns):
    originals = [f"Ada sold {number} maps." for number in range(count)]
    plain = {"original": originals, "reconstruction": "Ada sold maps.", "label": "faithful"}
    return pd.DataFrame(plain | columns)


def test_columns_are_kept_apart_from_ours_and_give_rates():
    theirs = {
        "Domain": ["law", "law ", "news", None],
        "score": ["007", "=1+1", "NA", "1.10"],
        "your_score": list("abcd"),
        "key": list("efgh"),
        "fabricated": "no",
        "=sum": "x",
        "day": pd.Timestamp("2024-03-01"),
    }
    labels = ["number", "faithful", "added", "faithful"]
    table = pairs(4, label=labels, lang=["en", "en", "en", "de"], **theirs)
    result = audit(
        table,
        by=["domain", "lang", "score", "your_score", "=sum"],
        columns={"language": "lang"},
        **QUICK,
    )

    kept = result.pairs
    assert kept.score.isna().all() and list(kept.your_your_score) == theirs["score"]
    assert (list(kept.your_score), list(kept.your_key)) == (list("abcd"), list("efgh"))
    assert list(kept.language) == list(table.lang) and kept.day.equals(table.day)
    groups = result.tables["by_column"].set_index(["column", "group"])[["count", "total"]]
    assert groups.loc["domain"].T.to_dict("list") == {
        "(empty)": [0, 1],
        "law": [1, 2],
        "news": [1, 1],
    }
    assert groups.loc["lang"].T.to_dict("list") == {"de": [0, 1], "en": [2, 3]}
    assert json.loads(Path("out/marks.json").read_text())["by_column"]["domain"]["law"] == [0, 1]
    assert pd.read_csv("out/tables/by_column.csv").total.sum() == 20
    written = pd.read_csv("out/tables/pairs.csv", dtype=str)
    assert written.your_your_score[1] == "'=1+1" and {"'=sum", "words"} < set(written)
    again = read_pairs("out/tables/pairs.csv")[1].own_columns
    assert (again["your_your_score"], again["=sum"]) == ("=1+1", "x")

    with pytest.raises(AuditError, match=r"`by` names 'genre'.*'Domain', 'score'"):
        audit(table, by="genre", **QUICK)


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet", "p.json"])
def test_every_format_keeps_them(name):
    table = pairs(2, domain=["law", None], year=[1999, 2001])
    getattr(table, "to_" + Path(name).suffix[1:].replace("xlsx", "excel"))(name)
    assert [pair.own_columns for pair in read_pairs(name)] == [
        {"domain": "law", "year": "1999"},
        {"domain": "", "year": "2001"},
    ]


def test_no_other_column_stops_a_run():
    row = {"original": "a", "output": "b", "vector": [1, 2], "note": "x\ud800", "document": [1]}
    Path("p.jsonl").write_text(json.dumps(row))
    assert read_pairs("p.jsonl")[0].own_columns == {"note": "x?"}
    Path("p.csv").write_text("original,output,note,note,last\na,b,1,2")
    assert read_pairs("p.csv")[0].own_columns == {"note": "1", "note.4": "2"}


def test_an_edit_to_such_a_column_judges_no_pair_again(chat):
    settings = QUICK | {"judge": chat.settings(), "by": "domain"}
    audit(pairs(2, domain="law"), **settings)
    asked = len(chat.requests)
    result = audit(pairs(2, domain="news"), **settings)
    assert list(result.tables["by_column"].group) == ["news"] and len(chat.requests) == asked > 0


def test_what_is_shared_holds_only_the_columns_in_use(chat):
    def files_with(text):
        files = (file for file in Path("out").rglob("*") if file.is_file())
        return {file.name for file in files if text.encode() in file.read_bytes()}

    pairs(2, patient_email="ada@example.org", ward="oncology").to_csv("p.csv", index=False)
    settings = QUICK | {"judge": chat.settings()}
    assert list(audit("p.csv", **settings).pairs.patient_email) == ["ada@example.org"] * 2
    assert files_with("oncology") == set()
    judged = Path("out/labels_v1.json").read_text(), len(chat.requests)

    assert list(audit("p.csv", by="Ward", **settings).tables["by_column"].group) == ["oncology"]
    assert {"report.html", "pairs.csv", "pairs.json"} <= files_with("oncology")
    assert files_with("ada@example.org") == files_with("patient_email") == set()
    assert (Path("out/labels_v1.json").read_text(), len(chat.requests)) == judged
    audit("p.csv", **settings)
    assert files_with("oncology") == set()


def test_a_wrong_column_stops_the_run_before_any_judging(chat):
    with pytest.raises(AuditError, match="`by` names 'genre'"):
        audit(pairs(2, domain="law"), **QUICK | {"judge": chat.settings(), "by": "genre"})
    assert not Path("out/labels_v1.json").exists()


def test_compare_allows_for_documents():
    documents = [f"article {number // 10}" for number in range(60)]
    labels = {"before": "faithful", "after": ["number"] * 10 + ["faithful"] * 50}
    runs = [
        audit(pairs(60, label=x, document=documents), out=n, **QUICK) for n, x in labels.items()
    ]
    for sides in (runs, labels):
        found = compare(*sides, allowed_rise=0)
        assert found["conditions"]["all"]["p"] > 0.2 and not found["check"]["worse"]
        assert found["conditions"]["all"]["after"]["documents"] == 6
    assert "in 6 documents" in Path("after/results.md").read_text()
    assert "korn1998" in Path("after/references.bib").read_text()


def test_documents_widen_intervals_and_are_recorded():
    articles = [f"article {number // 10}" for number in range(60)]
    worse = pairs(60, strategy="b", article=articles, label=["number"] * 10 + ["faithful"] * 50)
    table = pd.concat([pairs(60, strategy="a", article=articles), worse[::-1]])
    plain = audit(table, **QUICK).results
    found = audit(table, columns={"document": "article"}, **QUICK).results
    assert plain["documents"]["count"] is None and found["documents"]["count"] == 6
    before, after = (each["conditions"]["b"]["rate"] for each in (plain, found))
    assert "documents" not in before and after["documents"] == 6
    assert before["value"] == after["value"] and before["high"] < 0.3 < 0.5 < after["high"]
    assert plain["comparisons"][0]["p"] == pytest.approx(2 / 2**10)
    assert found["comparisons"][0]["p"] > 0.2


def test_lengths_are_in_words_without_token_counts():
    originals = ["word " * 9, "word " * 10, "今日は雨です。明日は晴れ。", "word " * 100]
    table = pairs(4, original=originals, label=["faithful"] * 3 + ["dropped"])
    result = audit(table, **QUICK)
    assert list(result.pairs.length) == ["1-9", "10-19", "10-19", "80-159"]
    assert result.pairs.tokens.isna().all() and result.results["run"]["codec"]["unit"] == "words"
    per_100 = result.results["conditions"]["all"]["length_effect"]["per_100_tokens"]
    assert per_100["total"] == 9 + 10 + 11 + 100
    assert "80-159 words" in Path("out/results.md").read_text()
    chosen = audit(table, corpus={"bins": [[1, 10], [11, 50]]}, **QUICK)
    assert list(chosen.pairs.length) == ["1-10", "1-10", "11-50", "other"]


class Copy:
    def encode(self, texts):
        return [[float(ord(letter)) for letter in text.ljust(40)] for text in texts]

    def decode(self, vectors):
        return ["".join(chr(int(code)) for code in vector).strip() for vector in vectors]


def test_a_corpus_is_split_by_source_and_its_files_are_documents():
    for name, count in (("Ada", 2), ("Bob", 3)):
        Path(f"{name}.txt").write_text("".join(f"{name} sold {n} maps.\n\n" for n in range(count)))
    corpus = {"sources": ["Ada.txt", "Bob.txt"], "bins": [[1, 9]], "per_bin": 5}
    settings = QUICK | {"judge": lambda originals, _: ["faithful"] * len(originals)}
    result = audit(codec=Copy, corpus=corpus, by="source", **settings)
    groups = result.tables["by_column"]
    assert dict(zip(groups.group, groups.total, strict=True)) == {"Ada.txt": 2, "Bob.txt": 3}
    assert result.results["documents"]["count"] == 2


def test_texts_keep_their_columns_and_two_can_be_crossed():
    texts = pd.DataFrame({"text": [f"Ada sold {number} maps." for number in range(6)]})
    texts = texts.assign(Size=[10, 9, 100, 9, "many", -1.5], kind=list("bbbaaa"), mail="ada@x.org")
    texts = texts.assign(document=list("xxyyzz"))

    def judge(originals, _):
        return ["faithful"] * len(originals)

    settings = QUICK | {"texts": texts, "codec": Copy, "judge": judge}
    with pytest.raises(AuditError, match=r"`by` names 'genre'.*'Size', 'kind'"):
        audit(by=[["kind", "genre"]], **settings)
    assert not Path("out/pairs.json").exists()

    result = audit(by=["size", ["kind", "size"]], transforms=[{"noise": 1e-5}], **settings)
    groups = result.tables["by_column"]
    groups = groups[groups.condition == groups.condition[0]]
    assert list(groups.group) == [
        *("-1.5", "9", "10", "100", "many"),
        *("a × -1.5", "a × 9", "a × many", "b × 9", "b × 10", "b × 100"),
    ]
    assert list(groups.total) == [1, 2, *[1] * 9] and groups.column.iloc[-1] == "kind × size"
    assert list(result.pairs.kind) == list("bbbaaa") * 2 and set(result.pairs.mail) == {"ada@x.org"}
    assert result.results["documents"]["count"] == 3
    for name in ("corpus.json", "pairs.json", "report.html", "tables/pairs.csv"):
        assert "ada@x.org" not in Path("out", name).read_text()


def test_a_condition_has_only_its_own_groups():
    result = audit(pairs(3, strategy=list("aab"), year=[10, 9, 8]), by="year", **QUICK)
    assert list(result.tables["by_column"].group) == ["9", "10", "8"]
