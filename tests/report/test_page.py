"""report.html, in a real browser."""

import csv
import random
import re
from pathlib import Path

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from support.mill_codec import EDITS, SENTENCES
from support.project import ROOT, Project, write_jsonl
from support.reference_study import reference_pairs
from support.rubrics import UNIT, rubric_with
from support.servers import completion

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><ins>"
CLICK_EVERY_COUNT = """() => [...document.querySelectorAll("article a[href*='=']")].map((link) => {
  document.getElementById("rows").hidden = true; // laying them out would take most of the time
  link.click();
  const opened = document.getElementById("count").textContent.split(" ")[0];
  const listed = document.querySelectorAll("#rows li").length;
  return [link.hash, link.textContent, opened, listed];
})"""


@pytest.fixture
def visit(browser):
    """Opens a project's page, which must raise no error and load nothing but itself."""
    faults = []

    def opened(project, address="", **options):
        page, url = (
            browser.new_page(offline=True, **options),
            (project.out / "report.html").as_uri(),
        )
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url + address)
        return page

    yield opened
    assert faults == []


def shown(page):
    return int(page.inner_text("#count").split()[0].replace(",", ""))


def checked_counts(page):
    """The names of the filters that the counts use."""
    clicked = [row for row in page.evaluate(CLICK_EVERY_COUNT) if re.fullmatch(r"[\d,]+", row[1])]
    wrong = [
        (address, count, opened)
        for address, count, opened, listed in clicked
        if (opened, listed) != (count, min(int(count.replace(",", "")), 25))
    ]
    assert wrong == []
    return {name for address, *_ in clicked for name in re.findall(r"[#&]([^=]+)=", address)}


def exported(page):
    with page.expect_download() as download:
        page.click("#export")
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def mill_study(folder, chat):
    """The first judge misses "never", the second sees nothing else, and Boris passes Lima."""

    def script(_, pair):
        text = pair["reconstruction"]
        if chat.requests[-1]["model"] == "second":
            label = "negation" if "never" in text else "faithful"
            return completion({"label": label, "reason": "", "words": []})
        return completion("no verdict") if "ran 17" in text else None

    chat.script = script
    (folder / "texts.txt").write_text("\n".join(SENTENCES))
    project = Project(
        folder,
        texts="texts.txt",
        codec=f"{ROOT}/tests/support/mill_codec.py:Codec",
        transforms=[{"noise": 0.01}, {"noise": 0.02}],
        judge=chat.settings(),
        second_judge={"model": "second", "sample": 60},
        gates=["words"],
        analysis={"resamples": 100},
    )
    for stage in "corpus roundtrip judge subsample second_judge gate calibration".split():
        run_stage(stage, load_config())
    for name, errors in (("anna", r"never|Rome|Lima"), ("boris", r"never|Rome")):
        rows = [
            {"original": row["original"], "reconstruction": row["reconstruction"]}
            | {"label": "added" if re.search(errors, row["reconstruction"]) else "faithful"}
            for row in project.read("calibration_keys.json")["rows"]
        ]
        write_jsonl(folder / f"{name}.jsonl", rows)
    project.configure(hand_labels=["anna.jsonl", "boris.jsonl"])
    for stage in ("hand_labels", "analysis", "report"):
        run_stage(stage, load_config())
    return project


def test_a_study_with_every_kind_of_rater(tmp_path, chat, visit):
    project = mill_study(tmp_path, chat)
    page = visit(project)
    used = checked_counts(page)
    assert used >= {"length", "exact", "cause", "differs", "held_by", "failure", "said%3Aanna"}

    rows = exported(visit(project, "#split=anna and boris"))
    assert rows and all("Lima" in row["reconstruction"] for row in rows)
    assert {(row["said:anna"], row["said:boris"]) for row in rows} == {("added", "faithful")}

    page = visit(project, "#cause=search&label=entity-substitution&search=lima")
    first = page.locator("#rows li").first
    assert "Search lost it" in first.inner_text()
    assert re.search("part at “Oslo”.*probability .* and rank 2", first.inner_text())
    original = first.locator("dd").first.inner_text()
    first.get_by_role("link", name="Compare its 3 conditions").click()
    assert page.locator("#rows dd:first-of-type").all_inner_texts() == [original] * 3

    page = visit(project, viewport={"width": 390, "height": 750}, color_scheme="dark")
    for view in ("Report", "Pairs"):
        page.get_by_role("link", name=view, exact=True).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_file_with_repeats_gaps_and_labels_of_its_own(audit_rows, chat, visit):
    draw = random.Random(1).choice
    rows = [
        {
            "original": (original := draw(SENTENCES[:25])),
            "reconstruction": original.replace(*draw(EDITS)),
            "strategy": draw(["a", "b"]),
            "label": draw(["faithful", "number", "unit", None]),
            "cosine": draw([None, 0.8, 0.9, 0.95, 0.97, 0.98, 1]),
            "tokens": draw([None, 3, 10, 20]),
        }
        for _ in range(150)
    ]
    for judge in (chat.settings(), {"backend": "given"}):
        rubric = {"rubric": rubric_with(number=UNIT)}
        project = audit_rows(rows, judge=judge | rubric, analysis={"resamples": 100})
        wanted = "subcategory" if judge["backend"] == "given" else "compared"
        assert checked_counts(visit(project)) >= {wanted, "input", "above", "length"}


def test_the_address_holds_the_view(audit_rows, visit):
    page = visit(audit_rows(reference_pairs()))
    assert all(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)"))
    link = page.locator("article a[href*='length=26-40'][href*=nucleus][href*=fabricated]").first
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    assert (shown(page), page.evaluate("document.activeElement.id")) == (39, "count")

    page.get_by_role("link", name="Remove the filter Label").click()
    page.select_option("[name=sort]", "cosine")
    page.locator("[name=search]").press_sequentially("sentence")
    page.get_by_role("link", name="Next").last.click()
    listing = page.inner_text("#listing")
    assert "Page 2 of 20" in listing
    page.reload()
    assert (page.inner_text("#listing"), page.input_value("[name=sort]")) == (listing, "cosine")
    cosines = [float(row["cosine"]) for row in exported(page)]
    assert (len(cosines), cosines) == (500, sorted(cosines))

    for _ in range(4):
        page.go_back()
    assert (shown(page), page.input_value("[name=search]")) == (39, "")
    page.go_back()
    page.wait_for_function("place => place > 0 && scrollY === place", arg=place)
    assert link.evaluate("link => link === document.activeElement")

    last = page.locator("#outline a").last
    last.click()
    assert page.evaluate("document.activeElement.textContent") == last.inner_text()
    anchors = "[...document.querySelectorAll('#top a:not([href*=\"=\"])')].map(a => a.hash)"
    assert page.evaluate(f"{anchors}.filter(hash => !section(hash))") == []
    assert checked_counts(page) >= {"condition", "label", "length", "above", "up_to"}


def test_users_texts(audit_rows, visit):
    texts = [
        (MARKUP, f"{MARKUP} too"),
        ("I don’t know the café (yet).", "I don’t own the café (yet)."),
        ("他有三本书。", "他有四本书。"),
        ("ذهب أحمد.", "ذهب علي."),
        ('=1+1, "a"\nb', "'-2  b"),
    ]
    rows = [
        {"original": old, "reconstruction": new, "label": "added", "strategy": "<b>x & y=1)</b>"}
        | {"id": f"row{number}0"}
        for number, (old, new) in enumerate(texts)
    ]
    project = audit_rows(rows)
    page = visit(project)
    assert {"三", "أحمد"} <= set(page.locator("article del").all_inner_texts())
    assert page.locator("article [dir=rtl] ins").first.inner_text() == "علي"
    assert MARKUP in page.inner_text("article")
    assert "label" in checked_counts(page)

    page = visit(project, "#above=0.9")
    assert (shown(page), page.locator("[name=above]").count()) == (5, 0)
    assert "no cosines" in page.inner_text("#notice")
    lines = page.locator("#rows dd")
    assert lines.all_inner_texts()[:8] == [text for pair in texts[:4] for text in pair]
    assert [lines.nth(n).evaluate("line => line.matches(':dir(rtl)')") for n in (5, 6)] == [0, 1]
    saved = [(row["original"], row["reconstruction"]) for row in exported(page)]
    assert saved == [*texts[:4], ('\'=1+1, "a"\nb', "''-2  b")]

    page.fill("[name=search]", "DON'T  know the cafe\u0301 (")
    assert shown(page) == 1
    assert "".join(page.locator("#rows mark").all_inner_texts()) == "don’t know the café ("
    whole_id = page.inner_text("#rows code")
    for search, found in ((whole_id, 1), (whole_id[:-1], 0)):
        page.fill("[name=search]", search)
        assert shown(page) == found
    assert page.evaluate("window.ran") is None


def test_a_card_shows_the_ruling_and_peoples_notes(audit_rows, browser, tmp_path):
    pair = {"original": "It is 5.", "reconstruction": "It is 6."}
    write_jsonl(tmp_path / "ann.jsonl", [pair | {"label": "unsure", "note": "<b>a typo?</b>"}])
    write_jsonl(tmp_path / "final.jsonl", [pair | {"label": "added"}])
    labels = {"hand_labels": "ann.jsonl", "adjudication": "final.jsonl"}
    project = audit_rows([pair | {"label": "number"}], **labels)
    page = browser.new_page()
    page.goto(f"{(project.out / 'report.html').as_uri()}#ruling=added")
    card = page.locator("#rows li").inner_text()
    assert "Ruling added" in card and "ann: <b>a typo?</b>" in card
