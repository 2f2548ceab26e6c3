"""The page for phones, in Chromium. With SWAYREC_SCREENSHOTS set to a folder, pictures are left there."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import swayrec
from swayrec import cli
from swayrec.settings.loading import load_settings
from tests.deployment.processes import ROOT
from tests.web.client import serving
from tests.web.conftest import MARKUP, export, fitted_club  # noqa: F401

pytestmark = pytest.mark.deployment
expect.set_options(timeout=120_000)

PHONE = {
    "viewport": {"width": 390, "height": 844},
    "is_mobile": True,
    "has_touch": True,
    "device_scale_factor": 2,
}


@pytest.fixture
def page():
    """Afterwards, no script has failed, and nothing was asked of another host."""
    chromium = shutil.which("chromium")
    assert chromium, "Install Chromium, as Debian's package chromium."
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(**PHONE), []
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
        assert faults == []


def look(page, name):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
    if folder := os.environ.get("SWAYREC_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def add_person(page, user_id):
    press(page, "+ Person")
    page.get_by_label("Their id").fill(user_id)
    press(page, user_id)


def titles(page, count=6):
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#list li")).to_have_count(count)
    return page.locator("#list strong").all_text_contents()


def test_an_evening_with_the_demo(spark, page, tmp_path, capsys):
    cli.task(["demo", str(tmp_path), "--users", "40", "--days", "7", "--channels", "14"])
    assert f"serve {tmp_path / 'export'}" in capsys.readouterr().out
    with serving(tmp_path / "export") as address:
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("Add who is here")
        look(page, "empty")
        add_person(page, "3")
        add_person(page, "4")
        first = titles(page)
        time = page.evaluate("fetch('model').then(each => each.json())")["usual_time"]
        expected = (
            swayrec.load_local(tmp_path / "export").recommend([3, 4], 12, time=time)["item_id"].to_pylist()
        )
        named = pd.read_parquet(tmp_path / "items.parquet").set_index("item_id").title
        assert first == named[expected[:6]].tolist()
        look(page, "demo")
        press(page, "More suggestions")
        assert titles(page, 12) == named[expected].tolist()

        page.locator("#list button").first.click()
        expect(page.locator("#item-details")).to_contain_text("channel")
        press(page, "Add to wish list")
        press(page, "5 of 5")
        expect(page.locator("#rate-status")).to_contain_text("It counts")
        look(page, "item")
        [rating] = (json.loads(file.read_text()) for file in (tmp_path / "export_ratings").iterdir())
        assert (rating["user_id"], rating["item_id"], rating["rating"]) == ("3", str(expected[0]), 5)

        page.reload()
        titles(page)
        press(page, "Wish list (1)")
        assert titles(page, 1) == [f"{first[0]}♥"]
        press(page, "Suggestions")
        page.context.set_offline(True)
        press(page, "Remove 4")
        expect(page.get_by_role("alert")).to_contain_text("You are offline")
        look(page, "offline")
        page.context.set_offline(False)
        titles(page)
    before, after = swayrec.load(tmp_path / "config.yaml"), swayrec.update(tmp_path / "config.yaml")
    assert after.summary.counts["choices"] == before.summary.counts["choices"] + 1


def test_south_tyrol_in_context(spark, real_data, page, tmp_path):
    """The names and coordinates are made up. Context moves these ratings little, so the threshold is low."""
    places = pd.read_csv(real_data / "south-tyrol" / "Data_STS.csv", sep="\t", dtype=str).drop_duplicates(
        "itemID"
    )
    number = places.itemID.astype(int)
    places = places.assign(
        title="Place " + places.itemID, lat=46.3 + number % 17 / 40, lon=11 + number % 23 / 25
    )
    config = load_settings(
        ROOT / "conf" / "south-tyrol.yaml",
        [f"model.path={tmp_path / 'model'}", "recommend.explanations.threshold=0.02"],
    )
    swayrec.fit(config, items=places).export(tmp_path / "export", ["lat", "lon"])
    with serving(tmp_path / "export") as address:
        page.goto(address)
        add_person(page, "1")
        anywhere = titles(page)
        expect(page.locator(".mark")).to_have_count(0)
        page.locator("summary").click()
        context = {"weather": "rainy", "crowdedness": "not crowded", "season": "spring"}
        for name, value in context.items():
            page.get_by_role("switch", name=name).check()
            page.get_by_label(f"Value of {name}").select_option(value)
        in_context = titles(page)
        look(page, "context")
        expected = swayrec.load_local(tmp_path / "export").recommend([1], 6, context=context, explain=True)
        assert in_context == [f"Place {each}" for each in expected["item_id"].to_pylist()]
        suited = expected["suited_to_context"].to_pylist()
        assert any(suited)
        assert [bool(each.locator(".mark").count()) for each in page.locator("#list li").all()] == suited
        page.locator("summary").click()
        look(page, "south-tyrol")

        page.locator("#list button").nth(at := suited.index(True)).click()
        expect(page.locator("#item-reason")).to_contain_text(expected["explanation"][at].as_py())
        expect(page.locator("#place circle.here")).to_be_visible()
        expect(page.get_by_role("link", name="Open in a map")).to_have_attribute(
            "href", re.compile(r"mlat=46\.")
        )
        look(page, "place")
        page.keyboard.press("Escape")
        page.locator("summary").click()
        for name in context:
            page.get_by_role("switch", name=name).uncheck()
        assert titles(page) == anywhere
        page.get_by_role("switch", name="weather").check()
        titles(page)
        page.locator("#list button").first.click()
        press(page, "2 of 5")
        expect(page.locator("#rate-status")).to_contain_text("It counts")
    [rating] = (json.loads(file.read_text()) for file in (tmp_path / "export_ratings").iterdir())
    assert (rating["weather"], "season" in rating) == ("rainy", False)


def test_a_guest_by_keyboard_behind_a_token(page, export):  # noqa: F811
    with serving(export, "--token", "a-long-random-text") as address:
        page.goto(address)
        keys = page.keyboard
        expect(page.get_by_label("Token", exact=True)).to_be_focused()
        keys.type("a-long-random-text\n")
        expect(page.locator("#status")).to_contain_text("Add who is here")
        page.get_by_role("button", name="+ Guest").press("Enter")
        keys.type("<b>Eve")
        keys.press("Tab")
        keys.type("img")
        expect(page.locator("#found button")).to_have_text([MARKUP])
        for key in ("Tab", "Enter"):
            keys.press(key)
        expect(page.locator("#favourites")).to_have_text(MARKUP)
        look(page, "guest")
        page.get_by_role("button", name="Add guest").press("Enter")
        expected = (
            swayrec.load_local(export).recommend(["guest"], 6, recent={"guest": [99]})["item_id"].to_pylist()
        )
        named = (
            pd.read_csv(ROOT / "docs" / "film-night" / "catalogue.csv", dtype=str).set_index("item_id").title
        )
        assert titles(page) == named[expected].tolist()
        expect(page.locator("#members")).to_have_text("<b>Eve")
        assert (page.locator("img, b").count(), page.title()) == (0, "swayrec")
        page.goto(f"{address}/docs")
        expect(page.locator("body")).to_contain_text("/recommend/batch")
        look(page, "api")
