"""The cache of compiled kernels, and kernels that are not compiled at all."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

ONE_MOVE = """
from dab_env import Game
from dab_env._internal.compiling import announcing_compilation
with announcing_compilation(print):
    print(Game(1, moves=[0, 1, 2, 3]).scores)
"""
NO_WRITING = """
import errno, os
def refuse(*arguments, **keywords):
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))
os.makedirs = os.replace = refuse
"""
GAMES = """
import gymnasium
from dab_agents import make_agent
from dab_env import Batch, Game
for size, players in (2, 2), ((2, 3), 2), ((2, 3), 3):
    for name in ["random", "easy", "medium", "hard", *["exact:lines=9"] * (players == 2)]:
        game, agent = Game(size, players), make_agent(name, 1)
        while not game.over:
            game.play(agent.choose(game))
        for _ in range(5):
            game.undo()
        print(game, game.scores, game.chains())
        for form in "planes", "flat":
            print(Batch.of(game).observe(form, True).tolist())
env = gymnasium.make("dab_agents:DotsAndBoxes-v0", size=2, opening=2, reward="boxes")
print(env.step(env.reset(seed=1)[1]["action_mask"].argmax()), env.game)
"""


def python(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def zero_the_middle(content):
    quarter = len(content) // 4
    return content[:quarter] + bytes(quarter) + content[2 * quarter :]


def test_a_damaged_cache_is_compiled_again_and_a_read_only_one_is_read(tmp_path):
    cold = python(ONE_MOVE, NUMBA_CACHE_DIR=tmp_path)
    assert cold[0].startswith("One moment") and not cold[1]
    damages = [("nbi", lambda _: b""), ("nbc", lambda whole: whole[:99]), ("nbc", zero_the_middle)]
    for kind, damage in damages:
        for path in tmp_path.rglob(f"*.{kind}"):
            path.write_bytes(damage(path.read_bytes()))
        assert python(ONE_MOVE, NUMBA_CACHE_DIR=tmp_path) == cold
    assert python(NO_WRITING + ONE_MOVE, NUMBA_CACHE_DIR=tmp_path) == ("[0, 1]\n", "")


def test_a_cache_that_cannot_be_written_is_named_once(tmp_path):
    (tmp_path / "file").touch()
    output, complaint = python(ONE_MOVE, NUMBA_CACHE_DIR=tmp_path / "file/cache")
    assert output.endswith("[0, 1]\n")
    assert complaint.count(f"cannot keep compiled code in {tmp_path}/file/cache") == 1


def test_the_rules_and_heuristics_play_the_same_without_compiling():
    assert python(GAMES, NUMBA_DISABLE_JIT=1) == python(GAMES)
