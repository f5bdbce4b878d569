"""The first release, as a peer: its trainer and its networks."""

import shutil
import subprocess
from pathlib import Path

COMMIT = "e9e41e4"
PACKAGES = ("agents", "app", "arena", "checkpoints", "train")


def unpack_release(folder: Path) -> bool:
    """Puts its packages in `folder`, under their imported names. False if git lacks them."""
    archive = folder / "release.zip"
    command = ["git", "archive", "--output", archive, COMMIT, "dab_env", *PACKAGES]
    root = Path(__file__).parent.parent
    if not shutil.which("git") or subprocess.run(command, cwd=root, check=False).returncode:
        return False
    shutil.unpack_archive(archive, folder)
    for package in PACKAGES:
        (folder / package).rename(folder / f"dab_{package}")
    return True


def released_network(folder: str, size: int, players: int) -> Path:
    """Where `unpack_release` put that checkpoint."""
    return Path(folder, "dab_checkpoints", f"{size}x{size}-{players}p.safetensors")
