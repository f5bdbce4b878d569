"""The page's list of games, and its reviews."""

import re

import pytest
from known_games import KINGMAKER_GAME
from playwright.sync_api import expect
from web_browser import PHONE, button, draw, drawn, go_home, moves_between, play, resume, start
from web_client import serving

from dab_arena.analysis import analyze
from dab_env import Game
from dab_env.records import read_record

pytestmark = pytest.mark.slow


def download(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download record").click()
    return started.value


def downloaded(page):
    return read_record(download(page).path()).game


def test_rematch_and_new_game_keep_the_finished_game_and_back_returns_to_it(visit, client):
    lost = moves_between("easy", "hard")
    page = resume(visit(client.url), client, "Ann", "easy", moves=lost)
    page.get_by_label("Who starts the rematch").select_option("Easy starts")
    button(page, "Rematch").click()
    expect(drawn(page)).to_have_count(1)
    play(page)
    second = downloaded(page)
    assert Game.from_position(second.start).to_move == 1
    go_home(page)
    start(page, "Friends")
    draw(page, "A1-B1")
    page.go_back()
    page.go_back()
    expect(drawn(page)).to_have_count(24)
    assert downloaded(page).moves == second.moves

    go_home(page)
    expect(page.locator("#game-list li")).to_have_count(3)
    won = int(second.winners == [0])
    expect(page.locator("#tally tbody :is(th, td)")).to_have_text(
        ["Easy", f"{won}", "0", f"{2 - won}"]
    )
    page.locator("#game-list .entry").last.click()
    assert downloaded(page).moves == lost
    go_home(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete the game").last.click()
    expect(page.locator("#game-list li")).to_have_count(2)


def test_every_unfinished_game_is_listed_and_outlives_its_room(visit, tmp_path):
    with serving(tmp_path / "first.db") as client:
        page = visit(client.url)
        for size, lines in {3: ["A1-B1"], 5: ["A1-B1", "B1-C1"]}.items():
            start(page, "Friends", size)
            draw(page, *lines)
            go_home(page)
    with serving(tmp_path / "second.db", port=client.http.base_url.port):
        for size, count in {3: 1, 5: 2}.items():
            page.get_by_role("button", name=f"Unfinished · {size}×{size}").click()
            draw(page, "C1-D1")
            expect(drawn(page)).to_have_count(count + 1)
            go_home(page)
        expect(page.locator("#game-list li")).to_have_count(2)


def test_review_shows_the_losing_move_and_a_better_line_to_try(visit, client):
    games = (Game(3, moves=moves_between("medium", "easy", seed=seed)) for seed in range(50))
    for game in games:
        if (losing := analyze(game, seconds=600).losing_move) and losing.number > 12:
            break
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", moves=game.moves)
    button(page, "Review").click()
    expect(page.locator("#review-verdict")).to_contain_text(
        f"lost the game at move {losing.number},"
    )
    expect(page.locator("#review-chart :is(.exact, .estimate)")).to_have_count(24)
    expect(page.locator("#review-chart .key")).to_have_attribute("x", str(losing.number - 1))
    expect(page.locator("#review-text")).to_contain_text("Exact")
    expect(page.locator("#review-board :is(.hinted, .played)")).to_have_count(2)
    for control in (page.locator("#review-board"), button(page, "Try from here")):
        expect(control).to_be_in_viewport(ratio=1)
    button(page, "Next move").click()
    expect(page.locator("#review-board .line.drawn")).to_have_count(losing.number)
    page.locator("#review-move").fill("24")
    expect(page.locator("#review-board .box")).to_have_count(
        sum(Game(3, moves=game.moves[:-1]).scores)
    )
    button(page, "Key move").click()
    button(page, "Try from here").click()
    expect(drawn(page)).to_have_count(losing.number - 1)
    starred = page.get_by_role("button", name="the hint")
    assert int(starred.get_attribute("data-line")) in losing.exact.best_lines
    draw(page, game.line_name(losing.exact.best_lines[0]))
    go_home(page)
    expect(page.locator("#game-list li")).to_contain_text(["practice", "Finished"])


def test_a_review_tells_estimates_from_exact_values(visit, client):
    page = resume(
        visit(client.url), client, "Ann", "Bo", size=7, moves=moves_between("hard", "hard", 7)
    )
    button(page, "Review").click()
    for move, kind in {"1": "estimate", "112": "exact"}.items():
        page.locator("#review-move").fill(move)
        expect(page.locator("#review-text")).to_contain_text(f"{kind.title()}:")
        expect(page.locator("#review-chart rect").nth(int(move) - 1)).to_have_class(kind)


def test_the_operators_agent_is_on_the_seat_menu(visit, serve):
    page = visit(serve(agents=["Mine=random"]).url)
    page.get_by_label("Who plays Blue").select_option("Mine")
    start(page, "Computer")
    draw(page, "A1-B1")
    expect(drawn(page)).to_have_count(2)
    expect(page.locator("#scores")).to_contain_text("Mine")


def test_the_board_follows_a_provisional_verdict_that_changes(visit, client):
    page = resume(visit(client.url, **PHONE), client, "Ann", "Bo", moves=list(range(24)))
    found, deeper = client.request_review(list(range(24))).json(), []
    found["steps"][0]["exact"] = False

    def answer(route):
        if route.request.post_data_json["deep"]:
            deeper.append(route)
        else:
            route.fulfill(json=found | {"key_step": 9, "verdict": "Move 10."})

    page.route("**/api/review", answer)
    button(page, "Review").click()
    expect(page.locator("#review-verdict")).to_have_text("Provisional: Move 10.")
    expect(page.locator("#review-text")).to_contain_text("Move 10:")
    while not deeper:
        page.wait_for_timeout(20)
    deeper[0].fulfill(json=found | {"key_step": 4, "verdict": "Move 5."})
    expect(page.locator("#review-verdict")).to_have_text("Move 5.")
    expect(page.locator("#review-text")).to_contain_text("Move 5:")


def test_the_verdict_is_on_the_persons_own_move_even_if_the_computer_lost(visit, client):
    for seed in range(50):
        moves = moves_between("medium", "easy", seed=seed)
        if (losing := analyze(Game(3, moves=moves), seconds=600).losing_move) and losing.seat == 1:
            break
    page = resume(visit(client.url), client, "Ann", "easy", moves=moves)
    button(page, "Review").click()
    expect(page.locator("#review-verdict")).to_contain_text("Ann went most wrong")
    expect(page.locator("#review-text")).to_contain_text("Ann drew")


def test_a_three_player_review_names_the_deciding_move_and_explains_its_chart(visit, client):
    page = resume(visit(client.url), client, "Ann", "Bo", "Cy", size=5, moves=KINGMAKER_GAME)
    button(page, "Review").click()
    expect(page.locator("#review-verdict")).to_contain_text(
        "By estimate, Ann handed the game to Bo at move 46, E2-F2."
    )
    expect(page.locator("#review-caption")).to_contain_text("the player who moved")


def test_a_winner_sees_the_deciding_move_on_the_chart_and_the_final_board(visit, client):
    for seed in range(50):
        game = Game(3, moves=moves_between("medium", "easy", seed=seed))
        found = client.request_review(game.moves, own_seats=[0]).json()
        if game.winners == [0] and found["deciding_step"] not in (None, found["key_step"]):
            break
    page = resume(visit(client.url), client, "Ann", "easy", moves=game.moves)
    button(page, "Review").click()
    expect(page.locator("#review-verdict")).to_have_text(re.compile("^Ann won"))
    page.get_by_role("button", name="Deciding move").click()
    expect(page.locator("#review-text")).to_contain_text("Easy drew")
    flag, cursor = (
        page.locator(f"#review-chart .{mark}").bounding_box() for mark in ("deciding", "cursor")
    )
    assert cursor["x"] < flag["x"] + flag["width"] / 2 < cursor["x"] + cursor["width"]
    button(page, "Final board").click()
    expect(page.locator("#review-board .line.drawn")).to_have_count(24)
    expect(page.get_by_role("img", name="taken by Ann")).to_have_count(game.scores[0])
    expect(button(page, "Try from here")).to_be_disabled()


def test_practice_in_a_computers_seat_keeps_the_name_and_is_judged_from_there(visit, client):
    moves = moves_between("hard", "easy")
    steps = client.request_review(moves, deep=True).json()["steps"]
    *_, last = (at for at, step in enumerate(steps) if step["seat"] and step["better_line"])
    page = resume(visit(client.url), client, "Ann", "easy", moves=moves)
    button(page, "Review").click()
    page.locator("#review-move").fill(str(last + 1))
    button(page, "Try from here").press("Enter")
    expect(page.locator("#scores .name")).to_have_text(["Expert", "Ann"])
    play(page)
    with page.expect_response("**/api/review") as answer:
        button(page, "Review").press("Enter")
    assert answer.value.request.post_data_json["first_step"] == last
    assert not any(step["better_line"] for step in answer.value.json()["steps"][:last])
    page.locator("#review-move").fill("2")
    expect(page.locator("#review-text")).to_contain_text("before the practice game began")
    expect(page.locator("#review-text")).not_to_contain_text("Ann")


def test_games_against_an_agent_that_has_gone_can_be_played_on_and_tried_again(visit, tmp_path):
    with serving(tmp_path / "first.db", agents=["mine=random"]) as client:
        page = resume(visit(client.url), client, "Ann", "mine", moves=list(range(24)))
        go_home(page)
        page.get_by_label("Who plays Blue").select_option("mine")
        start(page, "Computer")
        draw(page, "A1-B1")
        go_home(page)
    with serving(tmp_path / "second.db", port=client.http.base_url.port):
        page.get_by_role("button", name="Unfinished").press("Enter")
        expect(page.locator("#scores")).to_contain_text("Medium")
        go_home(page)
        page.locator("#game-list .entry").last.press("Enter")
        page.locator("#review-move").fill("1")
        button(page, "Try from here").press("Enter")
        expect(page.locator("#game")).to_be_visible()
        expect(page.locator("#scores")).to_contain_text("Medium")


def test_a_result_outlasts_undo_and_each_record_has_its_own_name(visit, client):
    page = resume(visit(client.url), client, "Ann", "easy", moves=moves_between("easy", "hard"))
    first_name = download(page).suggested_filename
    button(page, "Undo").click()
    expect(page.locator("#ending")).to_be_hidden()
    go_home(page)
    expect(page.locator("#game-list li")).to_contain_text(["practice", "Lost"])
    expect(page.locator("#tally tbody td")).to_have_text(["0", "0", "1"])
    page.go_back()
    play(page)
    assert download(page).suggested_filename != first_name


def test_the_start_the_game_and_the_review_work_on_a_second_visit(visit, client):
    page = visit(client.url)
    for size in (5, 3):
        start(page, "Friends", size)
        draw(page, "A1-B1", "B1-C1")
        button(page, "Undo").click()
        expect(drawn(page)).to_have_count(1)
        go_home(page)
    page.go_back()
    play(page)
    for _ in range(2):
        button(page, "Review").press("Enter")
        page.locator("#review-move").fill("3")
        page.keyboard.press("ArrowRight")
        button(page, "Next move").press("Enter")
        expect(page.locator("#review-board .line.drawn")).to_have_count(4)
        button(page, "Back to the game").press("Enter")
