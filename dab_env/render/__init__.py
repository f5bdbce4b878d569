"""A position as text, as a picture or as SVG, and a game as an animation."""

from dab_env.render.image import board_image, game_gif
from dab_env.render.seats import SEATS, Seat
from dab_env.render.svg import board_svg
from dab_env.render.text import board_text, status_text

__all__ = ["SEATS", "Seat", "board_image", "board_svg", "board_text", "game_gif", "status_text"]
