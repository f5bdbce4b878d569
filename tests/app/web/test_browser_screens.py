"""The page on a small phone, upright and on its side."""

import pytest
from playwright.sync_api import expect
from web_browser import PHONE, button, draw, drawn, go_home, moves_between, resume, start

pytestmark = pytest.mark.slow

SMALL_TARGETS = """() => [...document.querySelectorAll("button, a, input, select")]
    .filter((each) => each.checkVisibility())
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML)"""
DOUBLE_CROSS = [0, 1, 2, 7, 8, 9, 56, 57, 59]


@pytest.mark.parametrize(
    "screen", [(360, 640), (360, 560), (640, 360)], ids=["upright", "short", "sideways"]
)
@pytest.mark.parametrize("players", [2, 4])
def test_7x7_with_its_aids_and_a_note_fits_the_screen(visit, client, screen, players):
    page = visit(client.url, viewport=dict(zip(("width", "height"), screen, strict=True)))
    resume(page, client, *["W" * 20] * players, size=7, moves=DOUBLE_CROSS)
    expect(page.locator("#double-cross")).to_contain_text("double-crosses")
    button(page, "Hint").click()
    expect(page.locator("#advice")).to_contain_text("Try ")
    for part in ("#scores", "#board", "#tools", "#advice"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, screen[0]]
    assert page.evaluate(SMALL_TARGETS) == []


def test_every_target_is_44_pixels(visit, client):
    page = resume(
        visit(client.url, **PHONE), client, "Ann", "hard", moves=moves_between("easy", "hard")
    )
    assert page.evaluate(SMALL_TARGETS) == []
    button(page, "Review").click()
    expect(button(page, "Next move")).to_be_visible()
    assert page.evaluate(SMALL_TARGETS) == []
    page.get_by_role("link", name="New game").click()
    button(page, "+ Add a player").click()
    assert page.evaluate(SMALL_TARGETS) == []
    start(page, "Online", seats=4)
    expect(page.locator("#lobby")).to_be_visible()
    assert page.evaluate(SMALL_TARGETS) == []


def test_the_hint_stands_out_from_the_network_and_overlays_outlast_a_reload(visit, client):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", moves=[0, 1, 2, 3, 4, 5])
    for aid in ("Network", "Chains"):
        button(page, aid).click()
    page.reload()
    expect(page.locator(".policy")).to_have_count(18)
    expect(page.locator(".chain")).to_have_count(1)
    button(page, "Hint").click()
    expect(page.locator("#board svg > g:last-child > :last-child")).to_have_class("hinted")
    expect(page.locator(".policy").first).to_have_css("opacity", "1")
    expect(page.locator(".hinted text")).to_contain_text("%")


def test_enter_in_a_name_field_goes_on_to_the_next(visit, client):
    page = visit(client.url)
    page.get_by_role("radio", name="Friends").check()
    page.get_by_label("Name of Coral").focus()
    page.keyboard.type("Ann\nBo\n")
    expect(button(page, "Play")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#scores .name")).to_have_text(["Ann", "Bo"])
    expect(drawn(page)).to_have_count(0)


def test_a_wrong_codes_message_is_on_the_screen(visit, client):
    page = visit(client.url, **PHONE)
    page.get_by_label("Got a room code?").fill("aaaaaa")
    page.get_by_label("Got a room code?").evaluate("field => field.scrollIntoView(false)")
    page.keyboard.press("Enter")
    expect(page.locator("#code-problem")).to_contain_text("No room has that code")
    expect(page.locator("#code-problem")).to_be_in_viewport(ratio=1)


def test_undo_stays_where_it_is_at_the_end(visit, client):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", moves=list(range(23)))
    before = button(page, "Undo").bounding_box()
    draw(page, "D3-D4")
    expect(button(page, "Rematch")).to_be_in_viewport(ratio=1)
    assert button(page, "Undo").bounding_box() == before


@pytest.mark.parametrize("size", [3, 5, 7])
def test_the_networks_figures_can_be_read_on_a_phone(visit, client, size):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", size=size)
    button(page, "Network").click()
    pixels = "text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
    assert page.locator(".policy text").first.evaluate(pixels) >= 12


def test_the_set_up_form_outlasts_a_reload(visit, client):
    page = visit(client.url, **PHONE)
    page.get_by_role("radio", name="Friends").check()
    button(page, "+ Add a player").click()
    page.get_by_label("Who plays Green").select_option("Hard")
    page.get_by_role("radio", name="7×7").check()
    page.get_by_label("Name of Blue").fill("Bo")
    page.reload()
    expect(page.get_by_role("radio", name="7×7")).to_be_checked()
    expect(page.get_by_label("Who plays Green")).to_have_value("hard")
    expect(page.get_by_label("Name of Blue")).to_have_value("Bo")


NARROW = {"viewport": {"width": 320, "height": 568}}
CUT_OFF = """(selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility())
    .filter((each) => each.scrollWidth > each.clientWidth
        || each.getBoundingClientRect().right > document.documentElement.clientWidth)
    .map((each) => each.outerHTML)"""


def test_only_a_long_name_is_shortened_and_a_numbered_one_is_apart_from_its_score(visit, serve):
    client = serve(pace=600)
    page = resume(visit(client.url, **NARROW), client, "W" * 20, "Bo", "hard", "hard")
    expect(page.locator("#status > * > :last-child")).to_have_text("’s turn")
    assert page.evaluate(CUT_OFF, "#status, .named, .named > :last-child") == []
    go_home(page)
    expect(page.locator(".entry b").first).to_contain_text("Bo: 0, Hard: 0, Hard 2: 0")
    assert page.evaluate(CUT_OFF, ".entry b, .named, .named > :last-child") == []


def test_no_choice_of_the_set_up_or_the_lobby_is_cut_off_at_320_pixels(visit, client):
    cut_menus = """() => [...document.querySelectorAll("select")].filter((menu) => {
        const alone = document.createElement("select");
        alone.style = "position: absolute; padding: 0 8px";
        alone.append(menu.selectedOptions[0]?.cloneNode(true));
        const needed = document.body.appendChild(alone).offsetWidth;
        alone.remove();
        return menu.checkVisibility() && menu.offsetWidth < needed;
    }).map((menu) => menu.id)"""
    page = visit(client.url, **NARROW)
    for mode in ("Computer", "Friends", "Online"):
        page.get_by_role("radio", name=mode).check()
        button(page, "+ Add a player").press("Enter")
        assert page.evaluate(cut_menus) == page.evaluate(CUT_OFF, "#home label") == []
    page.locator("#play").press("Enter")
    expect(page.locator("#lobby")).to_be_visible()
    assert page.evaluate(cut_menus) == []
    resume(page, client, "Wilhelmina Feathers", "Bo", moves=list(range(24)))
    assert page.evaluate(cut_menus) == []


def test_back_closes_the_dialog_and_keys_do_not_reach_behind_it(visit, client):
    page = resume(visit(client.url), client, "Ann", "Bo", moves=list(range(24)))
    button(page, "Review").click()
    page.locator("#review-move").fill("5")
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        button(page, "How to play").press("Enter")
        page.keyboard.press("ArrowRight")
        close()
        expect(page.locator("#help")).to_be_hidden()
        page.wait_for_function("() => !history.state.dialog")
        expect(page.locator("#review-text")).to_contain_text("Move 5:")
    page.go_back()
    expect(page.locator("#game")).to_be_visible()


def test_back_returns_to_the_same_move_of_a_review(visit, client):
    page = resume(visit(client.url), client, "Ann", "Bo", moves=list(range(24)))
    button(page, "Review").click()
    page.locator("#review-move").fill("3")
    button(page, "Try from here").press("Enter")
    expect(page.locator("#game")).to_be_visible()
    page.go_back()
    expect(page.locator("#review-text")).to_be_visible()
    expect(page.locator("#review-text")).to_contain_text("Move 3:")
