"""The labelling page, in a real browser."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit.checking.saved_answers import blank_row
from roundtrip_audit.cli.label import label_sample
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Texts, digest
from roundtrip_audit.report.choices import Assignment
from roundtrip_audit.report.labelling_page import write_page
from support.project import write_jsonl
from support.rubrics import UNIT, rubric_with

MARKUP = "</script><img src=x onerror='window.ran = 1'> {{ 7 }} \u2028é"
SAMPLE = [Texts(f"Road {n} is 5 km.", f"Road {n} is 5 miles.") for n in range(4)]
NO_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw Error('denied') }})"


def written(name="anna", sample=SAMPLE, earlier=(), study="out"):
    answers = {row["key"]: row for row in earlier}
    task = Assignment(name, sample, load_rubric("v1"), answers)
    write_page(Path(f"{name}.html"), task, Layout(Path(study)))
    return f"{name}.html"


def answer(texts, label, **fields):
    return blank_row(texts, "anna") | {"label": label, **fields}


def opened(context, name):
    page = context.new_page()
    page.goto(Path(name).resolve().as_uri())
    return page


def labels(page):
    return [row["label"] for row in saved(page)]


def saved_name():
    return f"anna.study-{Path('out/kept/study-id.txt').read_text().strip()}.jsonl"


def loaded(page, name):
    page.set_input_files("#file", name)
    while page.input_value("#file"):  # it is emptied once the file has been folds_of with
        pass
    return [(row["label"], row["note"]) for row in saved(page)]


def overview(page):
    return page.eval_on_selector_all("#overview button", "all => all.map(one => one.className)")


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(name := download.value.suggested_filename)
    return [json.loads(line) for line in Path(name).read_text().split("\n") if line]


def test_from_the_page_to_the_run(audit_rows, browser):
    rows = [
        {"original": f"{n} {MARKUP} km", "reconstruction": f"{n} {MARKUP} miles", "cosine": 0.4242}
        | {"strategy": "nucleus", "label": "garbled"}
        for n in range(4)
    ]
    judge = {"backend": "given", "rubric": rubric_with(number=UNIT)}
    project = audit_rows(rows, judge=judge)
    keys = [row["key"] for row in project.read("calibration_keys.json")["rows"]]
    project.command("label", "anna.html")
    source = Path("anna.html").read_text()
    assert not any(word in source for word in ("nucleus", "0.4242", "flagged", "stratum", "cosine"))

    page = opened(browser.new_context(offline=True), "anna.html")
    assert "</script><img src=x" in page.inner_text("#original")
    assert (page.inner_text("#original del"), page.inner_text("#reconstruction ins")) == (
        "km",
        "miles",
    )
    page.keyboard.type("w<b>far</b> off\n1gu")
    page.keyboard.press("Control+a")
    page.keyboard.type("Fs")
    assert page.inner_text("#place").startswith("Pair 4")
    assert page.evaluate("window.ran") is None
    saved(page)

    audit_rows(rows, judge=judge, hand_labels=[saved_name()])
    read = project.read("calibration_hand.json")
    fields = ("person", "key", "label", "subcategory", "note")
    assert [[row[name] for name in fields] for row in read["rows"][:2]] == [
        ["anna", keys[0], "number", "unit", "<b>far</b> off"],
        ["anna", keys[1], "faithful", None, None],
    ]
    (anna,) = read["people"]
    assert (anna["labels"], anna["unsure"], anna["unsure_keys"]) == (2, 1, [keys[2]])


@pytest.mark.parametrize("storage", [True, False])
def test_resuming(browser, storage):
    context = browser.new_context(offline=True, viewport={"width": 390, "height": 750})
    if not storage:
        context.add_init_script(NO_STORAGE)
    page = opened(context, written())
    page.on("dialog", lambda dialog: dialog.accept())
    page.keyboard.type("fmwhalf a thought")
    assert page.is_hidden("#warning") == storage
    page.reload()
    assert (page.inner_text("#count"), page.input_value("#note")) == ("2 of 4", "half a thought")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert [row["label"] for row in saved(page)] == ["faithful", "number", None]


def test_a_second_round_keeps_the_first(browser):
    context = browser.new_context()
    page = opened(context, written(sample=SAMPLE[:3]))
    page.keyboard.type("ffuuewunsaved\nd")
    gone = Texts("No longer sampled.", "Gone.")
    earlier = [
        answer(SAMPLE[0], "faithful", labelled_at="2020-01-01T00:00:00.000Z"),  # since changed
        answer(SAMPLE[1], "unsure", note="hard", definitions="older"),  # changed in the file
        answer(gone, "added"),
    ]
    page = opened(context, written(earlier=earlier))
    assert page.inner_text("#offered").endswith("differ from this browser's: 1.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#take")
    assert page.inner_text("#place").startswith("Pair 4")
    page.keyboard.type("g")
    today = load_rubric("v1").definitions_digest
    rows = saved(page)
    assert [(row["key"], row["label"], row["note"], row["definitions"]) for row in rows] == [
        (SAMPLE[0].key, "entity-substitution", None, today),
        (SAMPLE[1].key, "unsure", "hard", "older"),
        (gone.key, "added", None, None),
        (SAMPLE[2].key, "dropped", "unsaved", today),
        (SAMPLE[3].key, "garbled", None, today),
    ]
    assert {(row["annotator"], row["version"]) for row in rows} == {("anna", 1)}


def test_what_a_released_page_stored_is_offered_and_left_in_place(browser):
    store = f"roundtrip-audit-{digest('anna', SAMPLE[:2])}"
    data = json.dumps({"header": {"format": "hand-labels", "version": 1}, "store": store})
    Path("anna.html").write_text(f'<script type="application/json" id="data">{data}</script>')
    left = json.dumps([[SAMPLE[0].key, {"label": "number", "subcategory": None, "note": "far"}]])
    page = opened(browser.new_context(), "anna.html")
    page.evaluate("([name, value]) => localStorage.setItem(name, value)", [store, left])
    written()
    written()
    page.reload()
    page.click("#take")
    assert [(row["label"], row["note"], row["definitions"]) for row in saved(page)] == [
        ("number", "far", None)
    ]
    page.reload()
    assert page.is_hidden("#offer")
    assert page.evaluate("name => localStorage.getItem(name)", store) == left


def test_studies_and_people_stay_apart_and_tabs_add_up(browser):
    context = browser.new_context()
    first, second = opened(context, written()), opened(context, "anna.html")
    first.keyboard.type("f")
    second.get_by_text("1 of 4").wait_for()
    second.get_by_role("button", name="Pair 3").click()
    second.keyboard.type("d")
    first.get_by_text("2 of 4").wait_for()
    first.keyboard.type("m")
    assert opened(context, written("boris")).inner_text("#count") == "0 of 4"
    elsewhere = opened(context, written(study="other"))
    assert elsewhere.inner_text("#count") == "0 of 4"
    elsewhere.keyboard.type("gg")
    assert labels(first) == labels(second) == ["faithful", "number", "dropped"]


def test_loading_asks_or_refuses(browser):
    page = opened(browser.new_context(), written())
    page.keyboard.type("g")
    asked, replies = [], iter([False, True, False, True])

    def reply(dialog):
        asked.append(dialog.message)
        dialog.accept() if next(replies) else dialog.dismiss()

    def load(name, annotator):
        rows = [answer(texts, "number", annotator=annotator) for texts in SAMPLE[:2]]
        write_jsonl(Path(name), rows)
        return [label for label, _ in loaded(page, name)]

    page.on("dialog", reply)
    page.set_input_files("#file", "anna.html")
    page.get_by_text("That is not a label file").wait_for()
    assert (load("boris.jsonl", "boris"), asked) == (["garbled"], [])
    assert load("boris.jsonl", None) == ["garbled"]
    assert load("boris.jsonl", None) == ["garbled", "number"]
    assert load("anna (1).jsonl", None) == ["number", "number"]
    assert [question.split()[0] for question in asked] == 2 * ["boris.jsonl"] + 2 * ["Replace"]


@pytest.mark.parametrize("width", [390, 1200])
def test_the_buttons_keep_still_and_a_double_tap_counts_once(browser, width):
    sample = [SAMPLE[0], Texts("Long. " * 300, "Longer. " * 300), *SAMPLE[2:]]
    context = browser.new_context(viewport={"width": width, "height": 700}, has_touch=True)
    context.clock.install(time=0)
    page = opened(context, written(sample=sample))
    context.clock.pause_at(3600)
    button = page.locator("#choices button").last
    button.evaluate("button => button.scrollIntoView({block: 'end'})")
    box = button.bounding_box()
    assert page.locator("#task").bounding_box()["y"] < box["y"]
    for answered in range(1, 5):
        assert page.is_visible("#long") == (answered == 2)
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        assert (page.inner_text("#count"), button.bounding_box()) == (f"{answered} of 4", box)
        context.clock.run_for(600)


def test_skipping_going_back_and_clearing(browser):
    page = opened(browser.new_context(), written())
    page.keyboard.press("ArrowRight")
    for _ in range(3):
        page.keyboard.down("f")  # held
    page.keyboard.type("m")
    assert overview(page) == ["skipped", "answered", "answered", "open"]
    assert "1 skipped, which will count as “unsure”" in page.inner_text("#status")
    page.get_by_role("button", name="Pair 1, skipped").click()
    page.keyboard.type("d")
    assert page.inner_text("#place").startswith("Pair 4")
    page.click("#back")
    assert page.inner_text("#place").startswith("Pair 1")
    page.click("#clear")
    page.reload()
    assert labels(page) == [None, "faithful", "number"]


def test_keys_on_other_layouts(browser):
    rubric = load_rubric(rubric_with(number=UNIT))
    write_page(Path("anna.html"), Assignment("anna", SAMPLE, rubric, {}), Layout(Path("out")))
    page = opened(browser.new_context(), "anna.html")
    russian = [("\u0430", "KeyF")]
    azerty = [("a", "KeyQ"), ("&", "Digit1"), ("m", "Semicolon")]
    for key, code in russian + azerty:
        page.dispatch_event("body", "keydown", {"key": key, "code": code})
    names = [row["subcategory"] or row["label"] for row in saved(page)]
    assert names == ["faithful", "added", "unit", "number"]


def test_a_new_study_at_an_old_path_only_offers_the_old_answers(audit_rows, browser):
    def new_page(rubric, **settings):
        audit_rows(rows, judge={"backend": "given", "rubric": rubric}, **settings)
        label_sample(Path("anna.html"), None, load_config())
        return opened(context, "anna.html")

    rows, context = (
        [texts._asdict() | {"label": "number"} for texts in SAMPLE],
        browser.new_context(),
    )
    page = new_page("v1")
    page.keyboard.type("ffff")
    saved(page)
    pilot = saved_name()
    shutil.rmtree("out")
    page = new_page(edited := rubric_with(number=UNIT))
    assert saved_name() == f"anna.study-{page.inner_text('#study').split()[1]}.jsonl" != pilot
    assert page.inner_text("#count") == "0 of 4"
    assert page.inner_text("#offered").endswith("study's: 4. The rubric has changed since.")
    page.click("#take")
    assert labels(page) == ["faithful"] * 4
    page = new_page(edited, hand_labels=[pilot, saved_name()])
    assert page.inner_text("#count") == "4 of 4" and page.is_hidden("#offer")
    assert "other definitions than any run here has used: 4" in Path("out/results.md").read_text()


def test_what_release_670af95_stored_is_offered(browser):
    item = f"roundtrip-audit-{digest(str(Path('out').resolve()), 'anna')}:{SAMPLE[0].key}"
    record = {"answer": {"label": "added", "subcategory": None, "note": "far"}, "seen": ["added"]}
    page = opened(browser.new_context(), written())
    page.evaluate(
        "([name, value]) => localStorage.setItem(name, value)", [item, json.dumps(record)]
    )
    page.reload()
    page.click("#decline")
    page.reload()
    assert page.is_hidden("#offer") and page.inner_text("#count") == "0 of 4"
    written()
    page.reload()
    page.click("#take")
    assert [(row["label"], row["note"]) for row in saved(page)] == [("added", "far")]


def test_a_correction_on_a_second_device_wins(browser):
    desk, phone = (opened(browser.new_context(), name) for name in [written()] * 2)
    desk.keyboard.type("fuwfirst\nmd")
    saved(desk)
    shutil.copy(saved_name(), "older.jsonl")
    loaded(phone, "older.jsonl")
    phone.keyboard.type("uxuwW\nf")  # back to a label that the desk had tried
    phone.get_by_role("button", name="Pair 1").click()
    phone.fill("#note", "second")
    corrected, expected = saved(phone), [("faithful", "second"), (None, None)]
    shutil.copy(saved_name(), "newer.jsonl")
    assert loaded(phone, "older.jsonl") == expected
    written(earlier=corrected)
    desk.reload()
    assert [(row["label"], row["note"]) for row in saved(desk)] == expected
    written()
    desk.reload()
    assert labels(desk) == ["number", "dropped"]
    assert loaded(desk, "newer.jsonl") == expected


def test_typed_words_are_a_note_and_skipped_pairs_reach_the_adjudication(audit_rows, browser):
    rows = [texts._asdict() | {"label": "number"} for texts in SAMPLE]
    audit_rows(rows)
    label_sample(Path("anna.html"), None, load_config())
    page = opened(browser.new_context(), "anna.html")
    page.keyboard.type("not sure\n")
    assert (page.inner_text("#count"), page.input_value("#note")) == ("0 of 4", "not sure")
    for key in ("ArrowRight", "ArrowRight", "m"):
        page.keyboard.press(key)
    page.click("#place")
    page.keyboard.type("same\n")
    assert labels(page) == [None, "number", None]
    audit_rows(rows, hand_labels=[saved_name()])
    sheet = pd.read_csv("out/tables/disputed.csv", keep_default_na=False)
    assert sorted(sheet.remarks) == ["", "anna: not sure", "anna: same"]
    assert set(sheet.votes) == {"skipped"}


def test_text_runs_the_way_that_most_of_its_words_do(browser):
    page = opened(
        browser.new_context(), written(sample=[Texts("BBC بثت الخبر أمس", "بثت is a verb here")])
    )
    styles = "all => all.map(one => getComputedStyle(one).%s)"
    assert page.eval_on_selector_all("#pair p", styles % "direction") == ["rtl", "ltr"]
    assert {*page.eval_on_selector_all("del, ins", styles % "textDecorationLine")} == {"none"}
