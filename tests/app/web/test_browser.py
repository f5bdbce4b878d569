"""Whole games in the page, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect
from web_browser import PHONE, button, draw, drawn, line, meet_online, play, scores, start

from dab_env import Game
from dab_env.records import read_record


def test_a_whole_game_against_the_computer(visit, client):
    page = visit(client.url)
    start(page, "Computer", name="Ann")
    draw(page, "A1-B1")
    expect(drawn(page)).to_have_count(2)
    expect(page.locator("#board .line.last")).to_have_count(1)
    button(page, "Undo").click()
    expect(drawn(page)).to_have_count(0)

    play(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download record").click()
    game = read_record(download.value.path()).game
    assert game.over
    assert scores(page) == game.scores
    assert page.get_by_role("img", name="taken by Medium").count() == game.scores[1]
    expect(page.locator("#status")).to_have_text(["You win!", "Medium wins!"][game.winners[0]])
    button(page, "Rematch").click()
    expect(page.locator("#board .box")).to_have_count(0)


def test_a_whole_game_at_one_screen(visit, client):
    page = visit(client.url)
    start(page, "Friends")
    glowing = page.locator('#scores [aria-current="true"]')
    expect(glowing).to_contain_text("Coral")
    draw(page, "A1-B1")
    expect(glowing).to_contain_text("Blue")
    draw(page, "B1-C1", "C1-D1", "A2-B2", "B2-C2", "C2-D2")
    button(page, "Chains").click()
    expect(page.locator(".chain")).to_have_text("3")
    draw(page, "A1-A2", "B1-B2", "D1-D2")
    expect(page.locator("#double-cross")).to_contain_text("Blue double-crosses")
    expect(page.get_by_role("log")).to_contain_text("Blue drew B1 to B2 and took 1 box")
    expect(page.locator('#board .box use[href="#square"]')).to_have_count(1)
    play(page)
    assert sum(scores(page)) == 9
    winner = "Coral" if scores(page)[0] > 4 else "Blue"
    expect(page.locator("#status")).to_have_text(f"{winner} wins!")


@pytest.mark.slow
def test_an_online_game_with_a_computer_a_reload_and_a_killed_server(visit, command):
    ann, bo = meet_online(visit, command.url, seats=3)
    expect(button(ann, "Start")).to_be_disabled()
    expect(button(bo, "Start")).to_be_hidden()
    assert ann.locator("#qr").evaluate("image => image.decode().then(() => true)")
    ann.locator("#lobby").get_by_label("Who plays Green").select_option("Medium")
    button(ann, "Start").click()

    play(ann, bo, lines=5)
    bo.reload()
    expect(bo.locator("#scores li").nth(1)).to_contain_text("<i>Bo</i>you")
    play(ann, bo, lines=10)

    command.kill()
    for page in (ann, bo):
        expect(page.get_by_text("Reconnecting")).to_be_visible()
    command.start()
    for page in (ann, bo):
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
    assert drawn(ann).count() >= 10

    play(ann, bo)
    expect(drawn(bo)).to_have_count(24)
    assert scores(ann) == scores(bo)
    assert sum(scores(bo)) == 9
    assert ann.locator("i").count() == 0


@pytest.mark.slow
def test_the_host_hands_over_a_seat_and_its_owner_takes_it_back(visit, client):
    ann, bo = meet_online(visit, client.url, seats=2)
    button(ann, "Start").click()
    draw(ann, "A1-B1")
    bo.get_by_role("link", name="New game").click()
    ann.get_by_role("button", name="Let the computer play").click()
    expect(drawn(ann)).to_have_count(2)
    bo.get_by_role("button", name="Back to room").click()
    button(bo, "Take my seat back").click()
    expect(ann.locator("#scores")).not_to_contain_text("stand-in")


@pytest.mark.slow
def test_a_guest_whose_seat_was_freed_is_asked_to_join_again(visit, client):
    ann, bo = meet_online(visit, client.url, seats=2)
    bo.get_by_role("link", name="Dots and Boxes").click()
    ann.get_by_role("button", name="Free the seat").click()
    expect(ann.locator("#lobby-seats")).not_to_contain_text("Bo")
    bo.get_by_role("button", name="Back to room").click()
    button(bo, "Join").click()
    expect(button(ann, "Start")).to_be_enabled()


@pytest.mark.slow
def test_a_typed_code_finds_its_room_or_says_why_not(visit, client):
    ann = client.create("Ann", "", online=True)
    page = visit(client.url)
    page.get_by_label("Got a room code?").fill("aaa aaa")
    button(page, "Find room").click()
    expect(page.locator("#code-problem")).to_contain_text("No room has that code")
    page.get_by_label("Got a room code?").fill(f" {' '.join(ann.ticket['code'].lower())} ")
    button(page, "Find room").click()
    expect(page.get_by_role("heading", name="Join Ann’s game")).to_be_visible()
    client.join(ann.ticket["code"])
    button(page, "Join").click()
    expect(page.get_by_text("That room is full")).to_be_visible()


@pytest.mark.slow
def test_a_shared_first_place_names_everyone_in_it(visit, client):
    moves = range(24)
    assert Game(3, 3, moves).winners == [0, 1, 2]
    page = visit(client.url)
    start(page, "Friends", seats=3)
    draw(page, *map(Game(3).line_name, moves))
    expect(page.locator("#status")).to_have_text("Coral, Blue and Green share first place")


@pytest.mark.slow
def test_the_hint_and_the_networks_policy_are_shown_on_the_board(visit, client):
    page = visit(client.url)
    start(page, "Friends")
    button(page, "Network").click()
    expect(page.locator(".policy")).to_have_count(24)
    draw(page, *map(Game(3).line_name, range(10)))
    expect(page.locator(".policy")).to_have_count(14)
    button(page, "Hint").click()
    expect(page.locator("#advice")).to_contain_text("Try ")
    expect(page.get_by_role("button", name="the hint")).to_have_count(1)


def test_7x7_fits_a_small_phone_and_a_tap_near_a_line_draws_it(visit, client):
    page = visit(client.url, color_scheme="dark", **PHONE)
    start(page, "Friends", size=7, seats=4, name="W" * 20)
    for name, (across, down) in {"A1-B1": (0, -14), "D4-D5": (14, 0), "H7-H8": (0, 14)}.items():
        area = line(page, name).bounding_box()
        assert min(area["width"], area["height"]) >= 44
        assert area["y"] + area["height"] <= PHONE["viewport"]["height"]
        x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
        page.touchscreen.tap(x + across, y + down)
        expect(line(page, name)).to_have_attribute("aria-label", re.compile("drawn"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    button(page, "Dark theme").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_the_keyboard_reaches_every_line_and_draws(visit, client):
    page = visit(client.url)
    start(page, "Friends")
    expect(page.locator("#game-title")).to_be_focused()
    page.keyboard.press("Tab")
    reached = set()
    for key in [*["ArrowRight"] * 3, "ArrowDown", "Home"] * 7:
        reached.add(page.evaluate("document.activeElement.dataset.line"))
        page.keyboard.press(key)
    assert reached == {str(number) for number in range(24)}
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(line(page, "A3-A4")).to_have_accessible_name("A3 to A4, drawn, the last line")
    expect(line(page, "A3-A4")).to_be_focused()
    button(page, "How to play").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Most boxes wins")
