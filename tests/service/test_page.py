"""The page at `/` in Chromium, and the search behind it, against a real server with both keys."""

import json
import os
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.shops import running

KEY = "reading-key"
MARKUP = "\"'><img src=x onerror=document.title='run'> $(false) `false` " + "w" * 80


@pytest.fixture(scope="module")
def admin(models, tmp_path_factory):
    words = "serve", "--models", models, "--store", tmp_path_factory.mktemp("store")
    with (
        running(*words, BIPNET_API_KEY=KEY, BIPNET_ADMIN_KEY="admin") as (url, _, _),
        httpx.Client(base_url=url, headers={"Authorization": "Bearer admin"}, trust_env=False) as client,
    ):
        yield client


@pytest.fixture
def page(browser, admin):
    """Unlocked, at a phone's width. Afterwards it must have asked no other host and met no error."""
    page, fetched, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: "401" in message.text or errors.append(message.text))
    page.goto(str(admin.base_url))
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(KEY + "\n")
    expect(page.locator("#recommendations li")).to_have_count(10)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (errors, page.title()) == ([], "bipnet")
    assert all(url.startswith(str(admin.base_url)) and KEY not in url for url in fetched)
    page.close()


def shown_as_curl_answers(page, *parts):
    """Waits for a request that holds the parts, runs its curl line, and holds the page to the answer."""
    for part in parts:
        expect(page.locator("#curl")).to_contain_text(part)
    expect(page.locator("#recommendations")).to_have_attribute("aria-busy", "false")
    line = page.locator("#curl").text_content()
    assert KEY not in line
    answer = json.loads(
        subprocess.check_output(line, shell=True, env={"PATH": os.environ["PATH"], "BIPNET_API_KEY": KEY})
    )
    shown = page.locator("#recommendations li").evaluate_all("rows => rows.map(row => row.dataset.id)")
    assert shown == [item["id"] for item in answer["items"]]
    return answer


def find_and_add(page, query):
    page.get_by_label("Search the catalogue").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#found button").first).to_be_focused()
    page.keyboard.press("Enter")


def test_without_the_key_the_page_shows_no_shop_data(browser, admin):
    page = browser.new_page()
    page.goto(str(admin.base_url))
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was refused.")
    assert (page.locator("li").count(), page.locator("main").is_visible()) == (0, False)
    assert admin.get("/items?q=boots", headers={"Authorization": ""}).status_code == 401
    assert admin.get("/page/..%2Fsettings.py").status_code == 404


def test_a_session_by_keyboard_with_its_parts_drawings_prices_and_filters(page, admin):
    assert shown_as_curl_answers(page)["strategy"] == "popular"
    find_and_add(page, "007")
    answer = shown_as_curl_answers(page, '["007"]')
    first, explanation = answer["items"][0], answer["explanation"]
    for part in ("interest", "price"):
        number = f"{first['explanation'][part]:.2f}".replace("-", "\u2212")
        expect(page.locator(f"#recommendations .{part}").first).to_contain_text(f"{part} {number}")
    levels = [each for each in explanation["price_levels"] if each["level"]]
    drawn = page.locator("#preference svg").get_attribute("aria-label")
    assert drawn.startswith(", ".join(f"level {each['level']} {each['probability']:.0%}" for each in levels))

    page.locator("#recommendations button").first.focus()
    page.keyboard.press("Enter")
    before = shown_as_curl_answers(page, f'["007","{first["id"]}"]')
    expect(page.locator("#recommendations button").first).to_be_focused()
    expect(page.locator("#hypergraph .features")).to_have_count(2)
    expect(page.locator("#hypergraph .hyperedge")).to_have_count(2)

    page.locator("#session input").first.fill("94,5")
    after = shown_as_curl_answers(page, '{"id":"007","price":94.5}')
    level = after["explanation"]["hyperedges"]["price"][0]
    assert level > before["explanation"]["hyperedges"]["price"][0]
    assert page.locator("#hypergraph > svg").get_attribute("aria-label").startswith(f"level {level},")
    assert admin.get("/items/007").json()["price"] == 12

    page.get_by_role("combobox", name="Category").fill("BOOTS")
    page.get_by_label("Max price").fill("40")
    filtered = shown_as_curl_answers(page, '"filter":{"categories":["boots"],"max_price":40}')["items"]
    assert {(item["category"], item["price"] <= 40) for item in filtered} == {("boots", True)}
    page.get_by_label("Max price").fill("cheap")
    expect(page.get_by_role("alert")).to_contain_text("Write a price as")
    page.get_by_label("Max price").fill("")

    page.locator("#session button").first.focus()
    page.keyboard.press("Enter")
    shown_as_curl_answers(page, f'["{first["id"]}"]', '"filter":{"categories":["boots"]}')
    expect(page.locator("#session button")).to_be_focused()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_scores_stand_beside_the_baselines(page, admin):
    model = admin.get("/model").json()
    validation = model["metrics"]["validation"]
    expect(page.locator("header")).to_contain_text(model["model_version"])
    for name, scores in {"this version": validation, **validation["baselines"]}.items():
        cell = page.locator("#scores tr", has=page.get_by_text(name, exact=True)).locator("td").first
        assert float(cell.text_content()) == pytest.approx(scores["precision_at_20"], abs=0.006)


def test_catalogue_text_stays_text_on_the_page_and_in_the_curl_line(page, admin):
    item = {"id": MARKUP, "title": MARKUP, "category": MARKUP, "brand": MARKUP, "price": 5}
    admin.post("/items/batch", json={"items": [item]}).raise_for_status()
    find_and_add(page, "onerror")
    page.get_by_role("combobox", name="Category").fill(MARKUP)
    page.get_by_label("Leave out seen").uncheck()
    answer = shown_as_curl_answers(page, "categories", '"exclude_seen":false')
    assert answer["explanation"]["hyperedges"]["session"] == [answer["items"][0]["id"]] == [MARKUP]
    assert page.locator(".name").all_text_contents() == [MARKUP] * 3
    assert page.locator("img").count() == 0


def test_search_ignores_case_accents_and_word_order_and_follows_live_changes(admin, recommender):
    def found(query, k=1000):
        return [item["id"] for item in admin.get("/items", params={"q": query, "k": k}).json()["items"]]

    shelf = recommender.shelf.catalogue
    wanted = [
        row
        for row, pair in enumerate(zip(shelf.categories.values, shelf.brands.values, strict=True))
        if pair == ("b\u00e4gs & more", "o'neil")
    ]
    wanted.sort(key=lambda row: -shelf.popularity[row])
    assert found("NEIL bags") == [shelf.ids[row] for row in wanted] != []
    assert admin.get("/items?q=7&k=3").json() == recommender.search("7", 3)
    assert (found("7", 1), found("%"), len(found("", 5))) == (["7"], [], 5)

    items = [{"id": "inside", "title": "Catnip"}, {"id": "front", "title": "Nippers"}]
    admin.post("/items/batch", json={"items": items}).raise_for_status()
    assert found("nip") == ["front", "inside"]
    admin.put("/items/inside", json={"title": "Mint"}).raise_for_status()
    admin.delete("/items/front").raise_for_status()
    assert (found("nip"), found("mint")) == ([], ["inside"])
