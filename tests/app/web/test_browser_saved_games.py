"""Your games: leaving early, two tabs, practice, and what earlier releases stored."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect
from web_browser import (
    Network,
    button,
    draw,
    drawn,
    go_home,
    moves_between,
    play,
    resume,
    second_tab,
    sit_at,
    start,
)
from web_client import play_out, serving

pytestmark = pytest.mark.slow

RELEASED_STORAGE = Path(__file__).parent / "fixtures" / "local-storage-1.json"


def rows(page):
    return page.locator("#game-list li")


def tally(page):
    return page.locator("#tally tbody td")


@pytest.fixture
def lost():
    """The lines of a game that the second player wins, and ends."""
    return moves_between("easy", "hard")


def test_a_game_left_before_the_computers_last_line_is_a_loss(visit, serve, lost):
    client = serve(pace=600)
    page = resume(visit(client.url), client, "Ann", "easy", moves=lost[:-1])
    go_home(page)
    expect(rows(page)).to_contain_text(["Lost"])
    expect(tally(page)).to_have_text(["0", "0", "1"])
    expect(page.locator("#resume button")).to_have_count(0)


def test_it_is_a_loss_even_if_its_room_has_gone(visit, tmp_path, lost):
    with serving(tmp_path / "first.db", pace=600) as client:
        page = resume(visit(client.url), client, "Ann", "easy", moves=lost[:-1])
    with serving(tmp_path / "second.db", port=client.http.base_url.port, pace=600):
        page.goto(client.url)
        expect(rows(page)).to_contain_text(["Lost"])
        expect(rows(page)).to_have_count(1)


def test_an_online_game_that_ended_after_the_player_left_has_its_result(visit, client):
    ann, bo = client.start_online()
    page = sit_at(visit(client.url), bo.ticket, online=True)
    go_home(page)
    end, _ = play_out(ann, bo)
    page.reload()
    expect(rows(page)).to_contain_text(["Ann: {}, Bo: {}".format(*end["scores"])])


def test_a_new_game_in_one_tab_leaves_the_other_on_its_result(visit, client, lost):
    page = resume(visit(client.url), client, "Ann", "easy", moves=lost)
    address, other = page.url, second_tab(page, client.url)
    start(other, "Friends")
    draw(other, "A1-B1")
    button(page, "Rematch").click()
    expect(drawn(page)).to_have_count(0)
    assert page.url == address


def test_a_result_outlasts_its_room(visit, tmp_path, lost):
    with serving(tmp_path / "first.db") as client:
        page = resume(visit(client.url), client, "Ann", "easy", moves=lost)
        address = page.url
    with serving(tmp_path / "second.db", port=client.http.base_url.port):
        expect(page).not_to_have_url(address)
        expect(button(page, "Rematch")).to_be_visible()


@pytest.mark.parametrize("online", [False, True])
def test_the_list_follows_another_tab_and_a_deleted_game_stays_deleted(visit, client, online):
    ann = client.start_online()[0] if online else client.create("Ann", "Bo")
    page = visit(client.url)
    home = second_tab(page)
    expect(home.locator("#home")).to_be_visible()
    sit_at(page, ann.ticket, online=online)
    expect(rows(home)).to_have_count(1)
    home.once("dialog", lambda dialog: dialog.accept())
    home.get_by_role("button", name="Delete the game").click()
    ann.draw(0)
    if online:
        expect(drawn(page)).to_have_count(1)
    else:
        expect(page.get_by_text("You have deleted this game.")).to_be_visible()
    page.get_by_role("link", name="Dots and Boxes").press("Enter")
    expect(page.locator("#home")).to_be_visible()
    assert rows(page).count() == rows(home).count() == 0


def test_a_tab_that_lags_stores_no_older_position(visit, client):
    slow = visit(client.url)
    network = Network(slow)
    resume(slow, client, "Ann", "Bo", moves=list(range(22)))
    quick = second_tab(slow)
    expect(drawn(quick)).to_have_count(22)
    network.is_holding = True
    play(quick)
    network.release()
    expect(drawn(slow)).to_have_count(24)
    go_home(slow)
    expect(rows(slow)).to_have_count(1)
    expect(rows(slow)).to_contain_text(["Finished"])


def test_a_tab_in_a_games_old_room_follows_it_to_the_new_one(visit, tmp_path):
    with serving(tmp_path / "first.db") as client:
        asleep, port = visit(client.url), client.http.base_url.port
        network = Network(asleep)
        resume(asleep, client, "Ann", "Bo", moves=[0])
        network.cut()
    for database, name in {"second.db": "B1-C1", "third.db": "C1-D1"}.items():
        with serving(tmp_path / database, port=port):
            awake = second_tab(asleep)
            draw(awake, name)
            awake.close()
    with serving(tmp_path / "first.db", port=port):
        network.is_up = True
        expect(drawn(asleep)).to_have_count(3)
        go_home(asleep)
        expect(rows(asleep)).to_have_count(1)


def try_from(page, move):
    button(page, "Review").press("Enter")
    page.locator("#review-move").fill(str(move))
    button(page, "Try from here").press("Enter")
    expect(page.locator("#counts")).to_have_text("Practice: not counted in your tally.")
    expect(page.locator("#game")).to_be_visible()


def test_practice_is_listed_once_tried_and_never_takes_a_real_games_place(visit, client, lost):
    page = resume(visit(client.url), client, "Ann", "easy", moves=lost)
    result = page.url
    go_home(page)
    start(page, "Computer", size=5)
    expect(page.locator("#counts")).to_have_text("Counts in your tally against Medium.")
    for lines, listed in {0: 2, 1: 3}.items():
        page.goto(result)
        try_from(page, 1)
        draw(page, *["A1-B1"][:lines])
        go_home(page)
        expect(rows(page)).to_have_count(listed)
        expect(page.locator("#resume button")).to_have_text(["Back to your 5×5 game"])


def test_a_practice_games_rematch_stays_out_of_the_tally(visit, client, lost):
    page = resume(visit(client.url), client, "Ann", "easy", moves=lost)
    try_from(page, 20)
    play(page)
    button(page, "Rematch").press("Enter")
    expect(page.locator("#ending")).to_be_hidden()
    expect(page.locator("#counts")).to_contain_text("Practice")
    play(page)
    go_home(page)
    expect(rows(page).first).to_contain_text("practice")
    expect(tally(page)).to_have_text(["0", "0", "1"])


def test_what_the_last_release_stored_is_listed_and_opens(visit, client):
    page = visit(client.url)
    stored = json.loads(RELEASED_STORAGE.read_text(encoding="utf-8"))
    page.evaluate("stored => Object.assign(localStorage, stored)", stored)
    page.reload()
    expect(rows(page)).to_contain_text(["Unfinished · 5×5", "practice", "Lost"])
    expect(tally(page)).to_have_text(["0", "0", "1"])
    for row, lines in enumerate([2, 2]):
        rows(page).nth(row).locator(".entry").press("Enter")
        expect(page.locator("#game")).to_be_visible()
        expect(drawn(page)).to_have_count(lines)
        go_home(page)
    rows(page).last.locator(".entry").press("Enter")
    expect(page.locator("#review-text")).to_contain_text("Move")
    expect(rows(page)).to_have_count(3)
