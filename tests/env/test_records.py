import contextlib
import itertools
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dab_env import DabError, FormatError, Game, SettingError
from dab_env.records import format_record, parse_record, read_record, read_records, write_record

FIXTURE = Path(__file__).parent / "fixtures" / "record-1.txt"


def dots(game, line):
    return [(int(dot[1:]) - 1, ord(dot[0]) - ord("A")) for dot in game.line_name(line).split("-")]


def indexed(game, line, form="{} {} {}"):
    first, second = dots(game, line)
    return form.format("h" if first[0] == second[0] else "v", *first)


def mover(game, line):
    return Game(game.size, game.players, game.moves[: game.moves.index(line)]).to_move


def midpoint(game, line):
    first, second = dots(game, line)
    return f"{chr(ord('a') + first[1] + second[1])}{first[0] + second[0] + 1}"


def joined_by(gap):
    return lambda game, line: game.line_name(line).replace("-", gap)


NOTATIONS = {
    **{f"dots {gap!r}": joined_by(gap) for gap in ["-", "–", " — ", " -", "−", "--", " ", ""]},
    "reversed": lambda game, line: "-".join(game.line_name(line).lower().split("-")[::-1]),
    "number": lambda game, line: str(line),
    "indexed": indexed,
    "openspiel": lambda game, line: indexed(
        game, line, f"P{mover(game, line) + 1}({{}},{{}},{{}})"
    ),
    "midpoint": midpoint,
    "MIDPOINT": lambda game, line: midpoint(game, line).upper(),
}


def rows_of(header, form):
    return lambda moves: header + "".join(form.format(*row) for row in enumerate(moves, 1))


LAYOUTS = {
    **{f"split {gap!r}": gap.join for gap in [" ", ",", ", ", ";", "\t", "\n", "\r\n", "\r"]},
    "blank lines": lambda moves: "\n\n" + "\n \n".join(moves) + "\n\n",
    "printed list": lambda moves: f"[{', '.join(moves)}]",
    "printed strings": repr,
    "full stop": lambda moves: ", ".join(moves) + ".",
    "named list": lambda moves: f"history = [{', '.join(moves)}]",
    "numbered": rows_of("", "{}. {} "),
    "numbered tight": rows_of("", "{}.{} "),
    "numbered rows": rows_of("", "{}) {}\n"),
    "numbered words": rows_of("", "Move {}: {}\n"),
    "bullets": rows_of("", "- {1}\n"),
    "comments": rows_of("# A1-B1 was better\n", "{1}  # move {0}\n"),
    "title": rows_of("Game 3, Ann v Bob, 2024-03-01 14:30:00\n\n", "{1}\n"),
    "title with a year": rows_of("2024 club final\n=====\n", "{1} "),
    "title with a date": rows_of("3 March 2024\nP1 vs P2\n5 x 5\n", "{1} "),
    "title with a size": rows_of("5x5\n", "{1} "),
    "title with a comma": rows_of("Ann v Bob, Tuesday\n", "{1}, "),
    "title of headings": rows_of("Red vs Blue\n# notes\nBest game ever\nFirst moves\n", "{1} "),
    "tags": rows_of('[Event "Cup 1.2"]\n[Result "*"]\n\n', "{}.{} "),
    "csv": rows_of("move,line\n", "{},{}\n"),
    "csv quoted": rows_of('"Move no.","Move"\r\n', '"{}","{}"\r\n'),
    "csv swapped": rows_of("line,move\n", "{1},{0}\n"),
    "csv with an index": rows_of(",action\n", "{},{}\n"),
    "csv titled": rows_of("sep=;\nClub night;;\n;;\n#;Move;\n", "{};{};\n"),
    "csv in German": rows_of("Zug;Linie\n", "{};{}\n"),
    "csv with more": rows_of("ply,club,move,boxes,comment\n", '{},P1,{},0,"ok, a1 next"\n'),
    "tsv": rows_of("Turn\tClub\tLine\n", "{}\tAnn\t{}\n"),
    "one column": rows_of("move\n", "{1}\n"),
    "markdown": rows_of("| # | Line |\n|---|---|\n", "| {} | {} |\n"),
}


def random_game(size, length, seed, players=2):
    lines = Game(size).legal_moves()
    random.Random(seed).shuffle(lines)
    return Game(size, players, lines[:length])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_notation_reads_in_every_layout(layout):
    games = [
        random_game(5, 60, 1),
        random_game(5, 2, 2),
        random_game((2, 12), 30, 3),
        Game(5, moves=[0, 1, 2]),
    ]
    for game, (notation, write) in itertools.product(games, NOTATIONS.items()):
        text = LAYOUTS[layout]([write(game, line) for line in game.moves])
        assert parse_record(text, game.size).game.moves == game.moves, (notation, text)


@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ("1.g6 2.h7", [45, 18]),
        ("g6h7", [45, 18]),
        ("1.b1 2.a2b3e2 3.resign 1-0", [0, 30, 5, 32]),
        ("b1a1", [0]),
        ("a1, b1\nb1, c1", [0, 1]),
        ("1 A1-B1 2 B1-C1", [0, 1]),
        ("1,0,A1-B1\n2,1,B1-C1\n3,0,C1-D1", [0, 1, 2]),
        ("A1-B1,1\nB1-C1,2", [0, 1]),
        ("1. A1-B1 B1-C1\n2. C1-D1", [0, 1, 2]),
        ("Coral: A1-B1!\nBlue: B1-C1?", [0, 1]),
        ("Game 1: A1-B1 B1-C1", [0, 1]),
        ("move,from,to\n1,A1,B1\n2,B1,C1\n3,,\n", [0, 1]),
        ("turn,Coral,Blue\n1,A1-B1,B1-C1\n2,C1-D1,", [0, 1, 2]),
        ("turn,Coral,Blue\n1,7,9\n2,30,", [7, 9, 30]),
        ("game,move,Coral,Blue\n1,1,A1-B1,B1-C1\n1,2,C1-D1,", [0, 1, 2]),
        ("game,move,Coral,Blue\n1,1,7,9\n1,2,30,", [7, 9, 30]),
        ("step,move,Coral,Blue\n0,1,A1-B1,B1-C1\n1,2,C1-D1,", [0, 1, 2]),
        ("player,move,Linie\nAnn,1,A1-B1\nBob,2,D3-D4", [0, 45]),
        ("move,line,best\n1,A1-B1,C1-D1", [0]),
        ("move,dir,row,col\n1,h,0,2\n2,v,0,0", [2, 30]),
        ("No  Player  Line\n1   Ann     A1 - B1\n2   Bob     B1-C1", [0, 1]),
        ("17.0\n30.0", [17, 30]),
        ("[np.int64(17), np.int64(30)]", [17, 30]),
        ("array([17, 30], dtype=int32)", [17, 30]),
        ("[ 7 30\n  0]", [7, 30, 0]),
        ("(17, 30)", [17, 30]),
        ("[('h', 0, 2), ('v', 0, 0)]", [2, 30]),
        ("Ａ１－Ｂ１\u00a0B1\u200b-C1", [0, 1]),
        ("Players: Ann and Bob\nResult: Ann won\nA1-B1", [0]),
        ('move,note,line\n1,"two\nrows",A1-B1\n2,,B1-C1', [0, 1]),
        ("move,action\nn/a,17\n2,30", [17, 30]),
        ("move,line\n#DIV/0!,A1-B1\n2,B1-C1", [0, 1]),
        ("turn,line\n1,7\n1,8\n2,9\n2,10", [7, 8, 9, 10]),
        ("turn,line\nAnn,7\nBob,8\nAnn,9", [7, 8, 9]),
        ("A1-B1 (Coral) B1-C1 (Blue)", [0, 1]),
        ("Turn,Player 1,Player 2\n1,7,9\n2,30,", [7, 9, 30]),
        ("1 P1 A1-B1\n2 P2 B1-C1", [0, 1]),
        ("[]", []),
        ("move,action\n1,17\n2,30\nTotal,47", [17, 30]),
        ("A1-B1 B1-C1 1/2-1/2", [0, 1]),
        ("1. 17 2. 30 ½-½", [17, 30]),
        ("17 30\n0-1", [17, 30]),
        ("Opening: 17 30\n2", [17, 30, 2]),
        ("17 30 2\n45 18 9", [17, 30, 2, 45, 18, 9]),
        ("move,played,best\n1,A1-B1,C1-D1\n2,B1-C1,D1-E1", [0, 1]),
        ("move,best,played\n1,7,17\n2,8,30", [17, 30]),
        ("step,action,action_prob,engine\n0,17,1,A1-B1\n1,30,1,B1-C1", [17, 30]),
        ("# step action\n0 17\n1 30", [17, 30]),
        ("   step player action\n0     0      0     17\n1     1      1     30", [17, 30]),
        ("+---+-------+\n| # | line  |\n+---+-------+\n| 1 | A1-B1 |\n+---+-------+", [0]),
        ("* * *\nA1-B1 B1-C1\n* * *", [0, 1]),
    ],
)
def test_what_people_have(text, moves):
    assert parse_record(text).game.moves == moves


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings(encoding):
    for title in ("[b]Title\x1b[2J", "§¶•÷ ", "ÄÖÜ ßß"):  # none of them looks like prose
        assert parse_record(f"{title}\n17 30 ".encode(encoding)).game.moves == [17, 30]
    record = parse_record("Zoë’s game\r\nA1–B1 B1—C1\r\n".encode(encoding))
    assert (record.game.moves, record.note) == ([0, 1], "Zoë's game")
    assert parse_record(FIXTURE.read_text("utf-8").encode(encoding)).seats[0] == "human:Zoë"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Title\n\nA1-B1\nA1-C1", "line 4: move 2, 'A1-C1'.*not neighbours"),
        ("A2-B1", "line 1: move 1.*diagonal"),
        ("a2 b1\na1 b1\nb1 c1\nc1 d1", "line 1: move 1.*diagonal"),
        ("A1-B1\r\nb1-a1", "line 2: move 2.*already drawn"),
        ("A1-B1 G1-H1", "move 2.*off the board.*size="),
        ("A1-B1\nbanana\nB1-C1", "line 2: move 2, 'banana'"),
        ("A1-B1\nB1-C1\nbanana", "line 3: move 3, 'banana'"),
        ("A1-Bq\nB1-C1", "line 1: move 1"),
        ("A1B\nB1-C1", "line 1: move 1"),
        ("1-B1\nB1-C1", "line 1: move 1"),
        ("1. banana\n2. B1-C1", "line 1: move 1, 'banana'"),
        ("a1\nb1 c1", "line 1: move 1.*one dot"),
        ("0 31 x 5\n6", "line 1: move 3, 'x'"),
        ("0 -1", "move 2.*off the board"),
        ("0\n60", "line 2: move 2.*off the board"),
        ("0 1.5", "line 1"),
        ("h 0 0\nh -1 0", "line 2: move 2.*off the board"),
        ("1.g6 2.g7", "move 2, 'g7'.*a dot"),
        ("g6 h7 b1 h6 a2", "move 4, 'h6'.*middle of a box"),
        ("g6 h7 l1", "move 3.*off the board"),
        ("A1-B1 h 0 2", "move 2.*one notation"),
        ("A1-B1\n31\nB1-C1", "line 2: move 2.*one notation"),
        ("g6 h7 A1-B1", "move 3.*one notation"),
        ("1 17\n2 30", "move numbers or moves"),
        ("1. 7\n2. 8\n1. 9", "line 3: move 1 follows move 2"),
        ("move,line\n2,A1-B1\n1,B1-C1", "line 2: move 1 is missing"),
        ("move,line\n1,A1-B1\n2,\n3,B1-C1", "line 3.*no move"),
        ("move,line\n1,A1-B1\n2,oops\n3,B1-C1", "line 3: move 2, 'oops'"),
        ("move,line\n1,A1-B1\n2,oops\n3,oh", "line 3: move 2, 'oops'"),
        ("move,line\n1,oops", "line 2"),
        ("move,line\n1,\n2,", "line 2.*no move"),
        ("A1-B1\n#REF!\nB1-C1", "line 2: move 2"),
        ("move,row,col,dir\n1,0,2,h", "line 2"),
        ("1. A1-B1 2. 31 3. C1-D1", "move 2, '31'.*one notation"),
        ("1,A1-B1\n2,31\n3,C1-D1", "line 2: move 2, '31'.*one notation"),
        ("1. A1-B1 2. 3. C1-D1", "move 2 is missing"),
        ("x,y\n1,2\n3,4", "'x', 'y'"),
        ("move,x,y\n1,7,2\n2,3,4", "'move', 'x', 'y'"),
        ("move,dir,x,y\n1,h,0,2", "unclear"),
        ("game,move,dir,x,y\n1,1,h,0,2\n1,2,v,3,1", "unclear"),
        ("3,7\n12,40", "columns could be"),
        ("3 7\n1 4", "columns could be"),
        ("1 17 30\n2 45 18", "move numbers or moves"),
        ("[(0, 1), (2, 3)]", "coordinates or several games"),
        ("move,mine,engine\n1,A1-B1,C1-D1\n2,B1-C1,D1-E1", "'mine', 'engine'"),
        ("1,1,A1-B1\n1,2,B1-C1\n2,1,C1-D1", "do not count one game's moves"),
        ("run,step,action\na,0,17\na,1,30\nb,0,2", "line 4: move 0 follows move 1"),
        ("move,line\n1,A1-B1\n3,B1-C1", "line 3: move 2 is missing"),
        ("21. A1-B1 22. B1-C1", "move 1 is missing"),
        ("moves: 17 30\nmoves: 2 5", "line 2: a second list"),
        ("move,Coral,Blue\n1,7,9\n2,30,5\n3,8,6\n5,0,1\n6,2,3\n9,4,11", "move 8 is missing"),
        ("Moves: 2\n17 30", "number of moves"),
        ("+--+  +\n12", "line 1.*like a diagram"),
        ("#  #\n|\n#  #\n12", "line 2.*like a diagram"),
        ("+--+--+\n|JM|AB|\n+--+--+\n12", "who owns"),
        ("Position: 1x2:2:0000000:..:0\n17", "line 2.*no position"),
        ("A game on 3x4\n17 30", "'3x4'.*size="),
        ("size,move,line\n3,1,17", "'size 3'.*size="),
        ("", "no moves"),
        ("hello world", "line 1.*not a move"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"PK\x03\x04\x14\0\0\0\x08", "save it as CSV"),
        ("0 " * 60_000, "at most 100,000 characters"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_record_says_where(text, complaint):
    with pytest.raises(FormatError, match=complaint):
        parse_record(text)


def test_format_1_still_opens_and_is_still_written():
    record = read_record(FIXTURE)
    assert (record.game.size, record.game.scores) == ((3, 3), [5, 4])
    assert format_record(*record) == FIXTURE.read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("record 1", "record 3", "format 3.*upgrade"),
        ("record 1", "record 2", "no `start:`"),
        ("3x3", "13", "line 2.*not a board"),
        ("players: 2", "players: 5", "line 3.*from 2 to 4"),
        ("size: 3x3\n", "", "no `size:`"),
        ("players: 2", "size: 3", "twice"),
        ("5-4", "4-5", "line 6.*the score is 5-4"),
        (" D1-D2", "", "line 6.*stops at move 23"),
        ("moves:\n", "moves:\nbanana\n", "line 9: move 1, 'banana'"),
    ],
)
def test_a_damaged_record_is_refused(old, new, complaint):
    with pytest.raises(FormatError, match=complaint):
        parse_record(FIXTURE.read_text("utf-8").replace(old, new))


def test_settings_may_not_contradict_a_record():
    assert read_record(FIXTURE, size=3, players=2).game.over
    with pytest.raises(FormatError, match="the game is 3x3"):
        read_record(FIXTURE, size=5)
    with pytest.raises(FormatError, match="has 2 players"):
        read_record(FIXTURE, players=3)


def test_one_file_may_hold_many_games(tmp_path):
    games = [random_game(2, 12, 0), Game(4, 3), random_game(3, 5, 1)]
    path = tmp_path / "games.txt"
    path.write_text("\n".join(map(format_record, games)))
    assert [record.game.moves for record in read_records(path)] == [game.moves for game in games]
    assert read_record(path, number=2).game.players == 3
    with pytest.raises(FormatError, match="3 games"):
        read_record(path)
    with pytest.raises(SettingError, match="from 1 to 3"):
        read_record(path, number=4)
    path.write_text(path.read_text() + "oops\n")
    last = len(path.read_text().splitlines())
    with pytest.raises(FormatError, match=rf"games\.txt: line {last}: move 6"):
        read_record(path, number=3)


@pytest.mark.parametrize(
    "text",
    [
        "game,move,line\n1,1,A1-B1\n1,2,B1-C1\n2,1,C1-D1",
        "episode,step,action\n0,0,0\n1,0,2\n0,1,1",
        "Game no.;Move\n7;A1-B1\n;B1-C1\n8;C1-D1",
        "game,moves\n1,0 1\n2,2",
        '{"moves": [0, 1]}\n{"moves": ["C1-D1"]}',
    ],
)
def test_games_in_a_log_stay_apart(text):
    assert [parse_record(text, number=number).game.moves for number in (1, 2)] == [[0, 1], [2]]
    with pytest.raises(FormatError, match="2 games"):
        parse_record(text)


def test_names_cannot_add_fields_or_moves(tmp_path):
    write_record(tmp_path / "game", Game(2), ["a\nsize: 9\nmoves: 0", "\x1b[2J"], "x\u2028A1-B1")
    record = read_record(tmp_path / "game")
    assert (record.game.size, record.game.moves) == ((2, 2), [])
    assert record.seats[1] == r"\x1b[2J"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    size=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    players=st.integers(2, 4),
    length=st.integers(0, 312),
    seed=st.integers(0, 999),
)
def test_a_record_round_trips(size, players, length, seed):
    game = random_game(size, length, seed, players)
    seats = ("human:Ann – B2", "ppo:runs/a,temperature=1", "moves: 3", "#1")[:players]
    record = parse_record(format_record(game, seats, "Blue forfeits: A1-B1"))
    assert (repr(record.game), *record[1:]) == (repr(game), seats, "Blue forfeits: A1-B1")


PIECES = ["A1", "b1", "g6", "h", "0", "1", "1.", "²", "٣", "-", "\n", " ", ",", '"', "#", "(", ")"]
PIECES += ["move", "line", "moves:", "size:", "players:", "P1", "resign", "\0", "ı", "K", ": "]


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_input_gives_a_game_or_a_clear_error(content):
    with contextlib.suppress(DabError):
        assert parse_record(content).game.players in (2, 3, 4)
