"""report.html, in a real browser."""

import base64
import csv
import random
import re
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.pairs import read_pairs
from support.awkward import LONG, study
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


@pytest.mark.full
def test_a_study_with_every_kind_of_rater(tmp_path, chat, visit):
    project = mill_study(tmp_path, chat)
    page = visit(project)
    used = checked_counts(page)
    assert used >= {"length", "exact", "cause", "differs", "held_by", "failure", "said%3Aanna"} | {
        "lost",
        "substituted",
    }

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


@pytest.mark.full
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


@pytest.mark.full
def test_the_address_holds_the_view(audit_rows, visit):
    page = visit(audit_rows(reference_pairs()), viewport={"width": 1280, "height": 360})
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
    assert lines.nth(8).inner_text() == '=1+1, "a"↵\nb'
    assert saved == [*texts[:4], ('\'=1+1, "a"\nb', "''-2  b")]

    page.fill("[name=search]", "DON'T  know the cafe\u0301 (")
    assert shown(page) == 1
    marks = lines.first.locator("mark")
    assert "".join(marks.all_inner_texts()) == "don’tknowthecafé("
    for search, found in (("CAFE own", 1), ("cafe 三", 0), ("书 三", 1), ("احمد", 1), ("knów", 1)):
        page.fill("[name=search]", search)
        assert shown(page) == found, search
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


@pytest.mark.figures
@pytest.mark.full
def test_on_a_phone_the_headline_fits_and_figures_can_be_read(audit_rows, visit):
    project = audit_rows(study(["贪心解码", LONG], 8), analysis={"resamples": 100})
    page = visit(project, viewport={"width": 390, "height": 844})
    headline = page.locator("article table").first
    edges = "all => all.map(one => one.getBoundingClientRect().right)"
    assert max(headline.locator("td, td *").evaluate_all(edges)) <= 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    before = "all => all.map(one => getComputedStyle(one, '::before').content.slice(1, -1))"
    headings = headline.locator("tbody tr").first.locator("td").evaluate_all(before)
    assert headings == headline.locator("th").all_text_contents()
    images = page.evaluate("[...document.images].map(image => [image.src, image.width])")
    assert images
    for source, width in images:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        # matplotlib scales outlines of size 100, or else sets text.
        sizes = [100 * float(size) for size in re.findall(r"scale\((0\.\d+) -\1\)", svg)]
        sizes += map(float, re.findall(r"([\d.]+)px", svg))
        assert min(sizes) * width / float(re.search(r'viewBox="0 0 (\S+)', svg)[1]) >= 9


def test_gate_filters_show_thresholds_and_the_list_keeps_its_place(audit_rows, visit):
    cosines = {"number": [0.5, 0.9, 0.91, 0.96, 0.99], "faithful": [0.93] * 30}
    rows = [
        {"original": f"It is {n} {label}.", "reconstruction": f"It was {n}.", "strategy": name}
        | {"label": label, "cosine": cosine + shift * (label == "faithful")}
        for name, shift in (("a", 0), ("b", 0.04))
        for label, values in cosines.items()
        for n, cosine in enumerate(values)
    ]
    page = visit(audit_rows(rows, analysis={"resamples": 100, "cosine_bins": [0.8, 0.9, 0.95]}))
    assert "3 of 5" in page.locator("article tbody tr").first.locator("td").last.inner_text()
    page.click("#to-pairs")
    page.select_option("[name=missed_by]", "cosine")
    assert "cosine holding back < 0.93 under a, < 0.97 under b" in page.inner_text("#active")
    page.select_option("[name=condition]", "a")
    offered = page.locator("[name=missed_by] option").all_inner_texts()
    assert {"cosine holding back < 0.93 (2)", "cosine at 0.9 (3)"} <= set(offered)
    page.select_option("[name=missed_by]", "cosine at 0.9")
    page.click("#to-report")
    page.click("#to-pairs")
    assert (shown(page), page.input_value("[name=condition]")) == (3, "a")

    page.get_by_role("link", name="Clear all").click()
    page.evaluate("scrollTo(0, 1500)")
    page.select_option("[name=condition]", "b")
    assert 0 < page.locator("#rows li").first.bounding_box()["y"] < 300


def test_own_columns_and_an_export_that_reads_back(audit_rows, visit, tmp_path):
    harmless = ["-1013", "+1.5e-3", "-1,013.5 hPa was the low.", "--"]
    formulas = ["-1+2", "=A1", "-2+cmd|' /C calc'!A0", "@SUM(1)", "+A1", "'-3"]
    texts = harmless + formulas
    inputs = ["Économie"] * 3 + ["<b>law</b>"] * 7
    rows = [
        {"original": text, "reconstruction": "x", "label": "added", "area": area, "diff": year}
        for text, area, year in zip(texts, inputs, [2020] * 9 + [None], strict=True)
    ]
    project = audit_rows(rows, by=["area", "diff"], analysis={"resamples": 100})
    layout = Layout(project.out)
    assert "by%3Aarea" in checked_counts(visit(project))

    page = visit(project, "#by:area=<b>law</b>")
    assert shown(page) == 7
    assert re.search(r"area <b>law</b>\s+diff 2020\s", page.locator(".facts").first.inner_text())
    page = visit(project, "#search=2020 economie")
    assert shown(page) == 3
    assert page.locator(".facts").first.locator("mark").all_inner_texts() == ["Économie", "2020"]

    page.fill("[name=search]", "")
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(export := tmp_path / "export.csv")
    assert list(pd.read_csv(export).area) == inputs
    for path in (export, layout.tables / "pairs.csv"):
        assert list(pd.read_csv(path).original) == harmless + [f"'{text}" for text in formulas]
        assert [pair.original for pair in read_pairs(str(path))] == texts


def swaps(count, **columns):
    return [
        {"original": (text := f"We sold Okonkwo boat {n}."), "label": "entity-substitution"}
        | {"reconstruction": text.replace("Okonkwo", "Okafor"), **columns}
        for n in range(count)
    ]


def test_each_finding_opens_its_pairs_and_every_figure_is_in_view(audit_rows, visit):
    rows = [
        row
        | {"cosine": 0.99 if n < 4 else 0.9, "tokens": 10 + 10 * (n % 3)}
        | ({"label": "faithful"} if n >= count else {})
        for name, count in (("short", 6), ("a_condition_with_a_name_39_letters_long", 9))
        for n, row in enumerate(swaps(9, strategy=name))
    ]
    page = visit(audit_rows(rows, analysis={"resamples": 100}, predictions=None))
    findings = page.locator("h1 + ul + ul > li")
    bold = findings.evaluate_all("all => all.map(one => one.querySelector('strong')?.textContent)")
    assert bold[:2] + bold[3:4] == ["100.0%", "entity-substitution", "44.4%"]
    opened = []
    for link in findings.locator("a").all():
        link.click()
        opened.append(shown(page))
        page.go_back()
    assert opened == [9, 9, 9, 4]
    for width in (390, 1024):
        page.set_viewport_size({"width": width, "height": 800})
        cells = "[...document.querySelectorAll('article :is(td, td *)')]"
        edge = "document.querySelector('article').getBoundingClientRect().right + 1"
        page.wait_for_function(
            f"() => {cells}.every(one => one.getBoundingClientRect().right <= {edge})", timeout=5000
        )


def test_a_filter_on_a_sample_says_so(audit_rows, visit, monkeypatch):
    monkeypatch.setattr("roundtrip_audit.analysis.lost_words.MOST_PAIRS", 5)
    monkeypatch.setattr("roundtrip_audit.analysis.lost_words.FEWEST_SENTENCES", 5)
    page = visit(audit_rows(swaps(12), analysis={"resamples": 100}), "#lost=names")
    assert shown(page) == 5
    assert re.search("incomplete.* left out 7 ", page.inner_text("#notice"))
    with page.expect_download() as download:
        page.click("#export")
    assert download.value.suggested_filename == "pairs-incomplete.csv"
    page.get_by_role("link", name="Remove the filter").click()
    assert page.inner_text("#notice") == ""
    assert [row["lost"] for row in exported(page)].count("not read") == 7


def test_a_rerun_says_what_moved_and_texts_read_as_written(audit_rows, visit):
    texts = [
        ("Windows نظام جيد جدا.", "Windows نظام قديم جدا."),
        ("I am not sure.\nAsk Bo.", "I am not sure.\nAsk Cy."),
        ("Sure, it is not.", "Sure, it is."),
    ]
    rows = [{"original": old, "reconstruction": new, "label": "added"} for old, new in texts]
    audit_rows(rows, analysis={"resamples": 100})
    rows[2]["label"] = None
    page = visit(audit_rows(rows, analysis={"resamples": 100}))
    assert "Since the last run: The label changed on 1 of the 3" in page.inner_text("h1 + ul")
    assert "not sure.\nAsk" in page.inner_text("article")
    page.get_by_role("link", name="See what moved").click()
    assert "Sure, it is not." in page.inner_text("#rows") and shown(page) == 1
    assert "no label (1)" in page.locator("[name=label] option").all_inner_texts()

    page.get_by_role("link", name="Remove the filter").click()
    lines = page.locator("#rows dd")
    assert lines.evaluate_all("all => all.map(line => line.dir)") == ["rtl"] * 2 + ["ltr"] * 4
    assert lines.nth(2).inner_text() == texts[1][0]
    searches = {"not sure": 2, '"not sure"': 1, "“sure. ask” cy": 1, "'not sure'": 1, '"is no': 1}
    for search, found in searches.items():
        page.fill("[name=search]", search)
        assert shown(page) == found, search
