"""Online rooms in the page, when people leave, tap twice or lose their connection."""

import re

import pytest
from playwright.sync_api import expect
from web_browser import (
    PHONE,
    Network,
    button,
    double_tap,
    draw,
    drawn,
    go_home,
    line,
    meet_online,
    play,
    sit_at,
    start,
)
from web_client import play_out, serving

from dab_env import Game

pytestmark = pytest.mark.slow


def invitation(client, host):
    return f"{client.url}?room={host.ticket['code']}"


def join(page, name="Bo"):
    page.locator("#join-name").fill(name)
    button(page, "Join").press("Enter")
    return page


def people(host):
    host.send("ping")
    host.expect("pong")
    return sum(seat["person"] for seat in host.room["seats"])


def test_the_last_player_finishes_for_the_others_and_starts_a_rematch(visit, serve):
    client = serve(host_away_seconds=0.2)
    ann, bo, cy = client.start_online(guests=("Bo", "Cy"))
    page = sit_at(visit(client.url, **PHONE), cy.ticket, online=True)
    for gone in (ann, bo, cy):
        gone.socket.close()
    for name in ("Ann", "Bo"):
        button(page, f"Let the computer play for {name}").press("Enter")
    play(page)
    button(page, "Rematch").click()
    expect(page.locator("#board .box")).to_have_count(0)
    expect(page.get_by_role("link", name="Download the last game")).to_be_visible()


def test_a_guest_takes_over_a_lobby_whose_host_closed_the_page(visit, serve):
    ann, bo = meet_online(visit, serve(host_away_seconds=0.2).url, seats=2)
    ann.close()
    button(bo, "Free the seat of Ann").click()
    bo.locator("#lobby").get_by_label("Who plays Coral").select_option("Easy")
    button(bo, "Start").click()
    expect(drawn(bo)).to_have_count(1)


def test_a_guest_whose_seat_was_freed_while_reconnecting_is_told_so(visit, client):
    ann = client.create("Ann", "", online=True)
    page = visit(client.url)
    network = Network(page)
    page.goto(invitation(client, ann))
    join(page)
    expect(page.locator("#lobby")).to_be_visible()
    ann.until(lambda room: room["seats"][1]["connected"])
    network.cut()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer=None)
    assert people(ann) == 1
    network.is_up = True
    expect(page.locator("#join-text")).to_contain_text("The host freed your seat")
    join(page)
    expect(page.locator("#lobby")).to_be_visible()


def test_a_stand_ins_win_is_its_own_and_its_person_finds_the_rematch(visit, client):
    ann, bo = client.start_online()
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer="hard")
    ann.until(lambda room: room["seats"][1]["computer"])
    assert play_out(ann, agent="random")[0]["winners"] == [1]
    page = sit_at(visit(client.url), bo.ticket, online=True)
    expect(page.locator("#status")).to_have_text("Hard (for Bo) wins!")
    page.get_by_role("link", name="New game").click()
    ann.until(lambda room: room["seats"][1]["connected"])
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("rematch")
    page.get_by_role("button", name="Back to room").click()
    expect(button(page, "Take my seat back")).to_be_visible()


@pytest.mark.parametrize("then", ["retry", "reload"])
def test_a_lost_reply_to_join_leaves_no_ghost(visit, client, then):
    ann = client.create("Ann", "", "", online=True)
    page = visit(invitation(client, ann))
    page.route("**/api/join", lambda route: (route.fetch(), route.abort()), times=1)
    join(page)
    expect(page.locator("#join-problem")).to_contain_text("cannot be reached")
    join(page) if then == "retry" else page.reload()
    expect(page.locator("#lobby-seats li").nth(1)).to_contain_text("Boyou")
    assert people(ann) == 2


def test_two_tabs_on_one_invitation_share_a_seat(visit, client):
    ann = client.create("Ann", "", "", online=True)
    first = visit(invitation(client, ann))
    second = first.context.new_page()
    second.goto(first.url)
    expect(button(second, "Join")).to_be_visible()
    for tab in (first, second):
        expect(join(tab).locator("#lobby")).to_be_visible()
    assert people(ann) == 2


def test_a_double_tap_removes_one_seat_and_on_start_draws_no_line(visit, client):
    page = visit(client.url, **PHONE)
    host = client.create("Ann", "easy", "easy", "easy", online=True, size=7)
    sit_at(page, host.ticket, online=True)
    seats = page.locator("#lobby-seats li")
    double_tap(page, button(page, "Remove Blue"), lambda: expect(seats).to_have_count(3))
    page.set_viewport_size({"width": 360, "height": 400})  # so that Start lies where the board will
    under = double_tap(page, button(page, "Start"), expect(page.locator("#board")).to_be_visible)
    assert "gap" in under
    line(page, "A1-B1").press("Enter")
    room = host.until(lambda room: room["moves"])
    assert (len(room["seats"]), room["moves"][0]) == (3, 0)


def test_the_seat_menu_outlasts_a_change_in_the_room(visit, client):
    page = visit(client.url)
    start(page, "Online", seats=3)
    menu = page.locator("#lobby").get_by_label("Who plays Green")
    menu.click()
    opened = menu.element_handle()
    client.join(page.url.partition("=")[2], "Bo")
    expect(page.locator("#lobby-seats")).to_contain_text("Bo")
    assert opened.evaluate("menu => menu.isConnected && menu === document.activeElement")


def test_an_invitation_survives_a_chat_app_and_a_network_error(visit, client):
    link = invitation(client, client.create("Ann", "", online=True))
    page = visit(client.url)
    heading = page.get_by_role("heading", name="Join Ann’s game")
    for changed in (
        f"{link}&fbclid=Iw_9",
        f"{link}?utm_source=chat",
        link.replace("?", "?s=1&") + "#x",
    ):
        page.goto(changed)
        expect(heading).to_be_visible()
        page.get_by_role("link", name="Back to the start").click()
        page.get_by_label("Got a room code?").fill(changed)
        button(page, "Find room").click()
        expect(heading).to_be_visible()
    page.route(re.compile(r"api/room\?"), lambda route: route.abort(), times=1)
    page.reload()
    button(page, "Try again").click()
    expect(heading).to_be_visible()


def test_while_the_server_is_away_a_tap_is_answered_and_nobody_is_thinking(visit, serve):
    client = serve(pace=600)
    page = visit(client.url)
    network = Network(page)
    page.clock.install()
    page.reload()
    start(page, "Computer")
    draw(page, "A1-B1")
    page.clock.run_for(5500)
    expect(page.locator("#notes")).to_contain_text("Still thinking")
    network.cut()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    page.clock.run_for(5500)
    expect(page.locator("#game")).not_to_contain_text("thinking")
    button(page, "Undo").click()
    expect(page.locator("#toast")).to_contain_text("did not count")


def go_back_and_forward(page):
    page.go_back()
    expect(page.locator("#home")).to_be_visible()
    page.go_forward()
    expect(page.locator("#home")).to_be_hidden()


def test_every_control_of_a_room_works_on_a_second_visit(visit, client):
    page = visit(client.url)
    start(page, "Online", seats=3, name="Ann")
    button(page, "Leave the room").press("Enter")
    page.locator("#play").press("Enter")
    seats = page.locator("#lobby-seats li")
    page.locator("#lobby").get_by_label("Who plays Green").select_option("Easy")
    expect(page.locator("#lobby-status")).to_contain_text("1 more player")
    go_back_and_forward(page)
    button(page, "Remove Green").press("Enter")
    expect(seats).to_have_count(2)
    bo = client.join(page.url.partition("=")[2], "Bo")
    button(page, "Start").press("Enter")
    bo.until(lambda room: room["phase"] == "playing")
    bo.socket.close()

    expect(button(page, "Let the computer play for Bo")).to_be_visible()
    go_back_and_forward(page)
    button(page, "Let the computer play for Bo").press("Enter")
    expect(page.locator("#scores")).to_contain_text("stand-in")
    guest = sit_at(visit(client.url), bo.ticket, online=True)
    guest.get_by_role("link", name="New game").click()
    guest.get_by_role("button", name="Back to room").press("Enter")
    button(guest, "Take my seat back").press("Enter")
    expect(page.locator("#scores")).not_to_contain_text("stand-in")


def test_an_old_tab_that_wakes_takes_up_the_new_seat(visit, client):
    ann = client.create("Ann", "", online=True)
    old = visit(client.url)
    network = Network(old)
    old.goto(invitation(client, ann))
    expect(join(old).locator("#lobby")).to_be_visible()
    ann.until(lambda room: room["seats"][1]["connected"])
    network.cut()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer=None)
    assert people(ann) == 1
    new = old.context.new_page()
    new.goto(old.url)
    expect(join(new).locator("#lobby")).to_be_visible()
    network.is_up = True
    expect(old.get_by_text("Reconnecting")).to_be_hidden()
    new.reload()
    for tab in (old, new):
        expect(tab.locator("#lobby-seats li").nth(1)).to_contain_text("Boyou")


def test_a_seat_outlasts_a_server_with_the_wrong_database(visit, tmp_path):
    with serving(tmp_path / "right.db") as client:
        pages, port = meet_online(visit, client.url, seats=2), client.http.base_url.port
        button(pages[0], "Start").click()
        play(*pages, lines=2)
    with serving(tmp_path / "wrong.db", port=port):
        pages[1].reload()
        for page in pages:
            expect(page.locator("#join-text")).to_contain_text("no longer here")
            expect(button(page, "Review the game")).to_be_visible()
    with serving(tmp_path / "right.db", port=port):
        for page in pages:
            expect(page.locator("#game")).to_be_visible()
        play(*pages, lines=4)


def test_a_host_who_is_connected_and_does_nothing_holds_up_nobody(visit, serve):
    client = serve(stalled_seconds=1)
    _, bo = client.start_online()
    page = sit_at(visit(client.url), bo.ticket, online=True)
    button(page, "Let the computer play for Ann").click()
    play(page)
    button(page, "Rematch").click()
    expect(page.locator("#board .box")).to_have_count(0)


def test_a_player_who_missed_the_end_gets_the_result_during_the_rematch(visit, client):
    ann, bo = client.start_online()
    page = visit(client.url, **PHONE)
    network = Network(page)
    sit_at(page, bo.ticket, online=True)
    network.cut()
    end, _ = play_out(ann, bo)
    ann.send("rematch")
    ann.until(lambda room: room["rematches"])
    network.is_up = True
    expect(page.locator("#notes")).to_contain_text(
        "Last game: Ann: {}, Bo: {}".format(*end["scores"])
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the last game").click()
    assert download.value.path().read_text() == end["record"]


def test_a_computer_that_drew_no_line_gets_no_credit(visit, client):
    """Bo has won before Ann draws the last line."""
    ann, bo = client.start_online()
    game = Game(3)
    for move in [
        11,
        5,
        1,
        10,
        12,
        6,
        16,
        8,
        20,
        14,
        0,
        7,
        22,
        23,
        9,
        3,
        21,
        17,
        13,
        4,
        18,
        19,
        15,
        2,
    ]:
        if game.lines_left == 1:
            bo.socket.close()
            ann.until(lambda room: not room["seats"][1]["connected"])
            ann.send("seat", seat=1, computer="medium")
        mover = (ann, bo)[game.to_move]
        mover.until(lambda room: room["moves"] == game.moves)
        mover.draw(move)
        game.play(move)
    assert ann.room["seats"][1]["computer"]
    assert "seat 2: human:Bo" in ann.room["record"]
    page = sit_at(visit(client.url), bo.ticket, online=True)
    expect(page.locator("#status")).to_have_text("You win!")


def test_a_rematch_is_announced_in_review(visit, client):
    ann, bo = client.start_online()
    play_out(ann, bo)
    page = sit_at(visit(client.url, **PHONE), bo.ticket, online=True)
    button(page, "Review").click()
    expect(button(page, "Next move")).to_be_visible()
    expect(button(page, "Play it")).to_be_hidden()
    ann.send("rematch")
    button(page, "Play it").click()
    expect(page.locator("#status")).to_have_text("Ann’s turn")
    expect(button(page, "Play it")).to_be_hidden()


def test_join_is_busy_until_it_is_answered(visit, client):
    page, held = visit(invitation(client, client.create("Ann", "", online=True))), []
    page.route("**/api/join", lambda route: held.append(route))
    with page.expect_request("**/api/join"):
        join(page)
    expect(button(page, "Join")).to_be_disabled()
    held[0].abort()
    expect(button(page, "Join")).to_be_enabled()


def test_a_double_click_adds_one_seat(visit, client):
    page = visit(client.url, viewport={"width": 1280, "height": 1200})
    button(page, "+ Add a player").dblclick()
    expect(page.locator("#setup-seats li")).to_have_count(3)
    host = client.create("Ann", "", online=True)
    sit_at(page, host.ticket, online=True)
    button(page, "+ Add a seat").dblclick()
    page.locator("#lobby").get_by_label("Who plays Green").select_option("Easy")
    room = host.until(lambda room: any(seat["computer"] for seat in room["seats"]))
    assert len(room["seats"]) == 3


def test_namesakes_keep_their_names_when_one_leaves_and_returns(visit, client):
    ann = client.create("Ann", "", "", online=True)
    page = join(visit(invitation(client, ann)))
    expect(page.locator("#lobby")).to_be_visible()
    other = client.join(ann.ticket["code"], "Bo")
    button(page, "Leave the room").click()
    assert other.until(lambda room: not room["seats"][1]["person"])["seats"][2]["name"] == "Bo 2"
    page.goto(invitation(client, ann))
    expect(join(page).locator("#lobby-seats .who")).to_have_text(["Annhost", "Boyou", "Bo 2"])


def test_the_acting_host_keeps_the_controls_after_a_reload(visit, serve):
    client = serve(host_away_seconds=1)
    ann, bo = meet_online(visit, client.url, seats=2)
    ann.close()
    expect(button(bo, "Free the seat of Ann")).to_be_visible()
    bo.reload()
    expect(bo.locator("#lobby")).to_be_visible()
    assert button(bo, "Free the seat of Ann").is_visible()


def test_the_banners_fit_a_screen_of_320_pixels(visit, client):
    page = visit(client.url, viewport={"width": 320, "height": 640})
    network = Network(page)
    page.reload()
    assert page.locator("#home-title").bounding_box()["height"] < 90  # Three rows.
    start(page, "Friends")
    expect(page.locator("#game")).to_be_visible()
    network.cut()
    expect(page.locator("#offline")).to_be_in_viewport(ratio=1)
    banner = page.locator("#offline").bounding_box()
    assert banner["y"] + banner["height"] <= page.locator("#scores").bounding_box()["y"]


def test_a_leave_whose_answer_was_lost_leads_back_to_the_join_form(visit, client):
    ann = client.create("Ann", "", online=True)
    page = visit(client.url)
    network = Network(page)
    page.goto(invitation(client, ann))
    expect(join(page).locator("#lobby")).to_be_visible()
    ann.until(lambda room: room["seats"][1]["connected"])
    network.is_holding = True
    button(page, "Leave the room").press("Enter")
    while people(ann) == 2:
        page.wait_for_timeout(20)
    page.go_back()
    expect(page.locator("#home")).to_be_visible()
    expect(page.locator("#resume button")).to_have_count(0)
    network.is_holding = False
    page.goto(invitation(client, ann))
    expect(join(page).locator("#lobby")).to_be_visible()


def test_a_guest_runs_a_lobby_whose_host_is_there_and_does_nothing(visit, serve):
    client = serve(stalled_seconds=1)
    ann = client.create("Ann", "", "", online=True)
    page = join(visit(invitation(client, ann)))
    expect(page.locator("#lobby-status")).to_contain_text("Ann has done nothing for a while")
    page.locator("#lobby").get_by_label("Who plays Green").select_option("Easy")
    button(page, "Start").click()
    expect(page.locator("#status")).to_have_text("Ann’s turn")


def test_a_request_that_hangs_ends_in_time_or_with_its_screen(visit, client):
    first, second = (client.create(host, "", online=True) for host in ("Ann", "Cy"))
    page, held = visit(client.url), []
    page.clock.install()
    page.route("**/api/join", lambda route: held.append(route))
    page.goto(invitation(client, first))
    expect(button(join(page), "Join")).to_be_disabled()
    page.clock.run_for(10_000)
    expect(page.locator("#join-problem")).to_contain_text("cannot be reached")

    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    expect(button(join(page), "Join")).to_be_disabled()
    page.get_by_role("link", name="Back to the start").press("Enter")
    page.get_by_label("Got a room code?").fill(second.ticket["code"])
    button(page, "Find room").press("Enter")
    expect(page.get_by_role("heading", name="Join Cy’s game")).to_be_visible()
    expect(button(page, "Join")).to_be_enabled()


def test_no_screen_stays_under_the_address_of_a_room_that_is_out_of_reach(visit, client):
    page = visit(client.url)
    network = Network(page)
    page.reload()
    for size in (3, 5):
        start(page, "Friends", size)
        expect(page.locator("#game")).to_be_visible()
        go_home(page)
    page.go_back()
    expect(page.locator(".gap:visible")).to_have_count(60)
    network.cut()
    page.evaluate("history.go(-2)")
    expect(page.locator("main > section:visible")).to_have_id("connecting")
    network.is_up = True
    expect(page.locator(".gap:visible")).to_have_count(24)


def test_review_stays_in_the_room_when_it_is_entered_during_the_rematch(visit, client):
    ann, bo = client.start_online()
    play_out(ann, bo)
    bo.socket.close()
    page = sit_at(visit(client.url), bo.ticket, online=True)
    button(page, "Review").click()
    page.go_back()
    ann.send("rematch")
    expect(page.locator("#status")).to_have_text("Ann’s turn")
    page.go_forward()
    expect(button(page, "Play it")).to_be_visible()
    people(ann)
    assert ann.room["seats"][1]["connected"]


def test_the_start_screen_leads_back_to_the_latest_room_that_is_open(visit, tmp_path):
    with serving(tmp_path / "first.db") as client:
        page = visit(client.url)
        for _ in range(3):
            start(page, "Online")
            expect(page.locator("#lobby")).to_be_visible()
            code = page.url.partition("=")[2]
            page.get_by_role("link", name="Dots and Boxes").press("Enter")
        expect(page.locator("#resume button")).to_have_text([f"Back to room {code}"])
    with serving(tmp_path / "second.db", port=client.http.base_url.port):
        page.reload()
        expect(page.locator("#home")).to_be_visible()
        expect(page.locator("#resume button")).to_have_count(0)


def test_the_result_says_who_has_left_even_the_winner(visit, client):
    pages = client.start_online()
    (winner,) = play_out(*pages)[0]["winners"]
    page = sit_at(visit(client.url), pages[1 - winner].ticket, online=True)
    pages[winner].socket.close()
    expect(page.locator("#absent")).to_have_text(f"{('Ann', 'Bo')[winner]} has left.")


def test_a_stand_in_is_not_slow_for_the_time_that_its_person_took(visit, serve):
    client = serve(pace=600)
    ann, bo = client.start_online()
    ann.draw(0)
    bo.socket.close()
    page = visit(client.url)
    page.clock.install()
    sit_at(page, ann.ticket, online=True)
    page.clock.run_for(5500)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    button(page, "Let the computer play for Bo").press("Enter")
    expect(page.locator("#status")).to_contain_text("is thinking")
    assert "warm up" not in page.locator("#notes").text_content()
    page.clock.run_for(5100)
    expect(page.locator("#notes")).to_contain_text("warm up")


def test_the_focus_stays_on_the_screen_when_its_control_goes(visit, serve):
    client = serve(pace=600)
    ann = client.create("Ann", "", "", online=True)
    page = sit_at(visit(client.url), ann.ticket, online=True)
    button(page, "Remove Green").press("Enter")
    expect(page.locator("#lobby-title")).to_be_focused()

    ann, bo = client.start_online()
    bo.socket.close()
    ann.until(lambda room: not room["seats"][1]["connected"])
    ann.send("seat", seat=1, computer="medium")
    ann.until(lambda room: room["seats"][1]["computer"])
    sit_at(page, bo.ticket, online=True)
    button(page, "Take my seat back").press("Enter")
    expect(button(page, "Take my seat back")).to_be_hidden()
    expect(page.locator("#game-title")).to_be_focused()
