"""The bundled scenarios: each TOML file in this folder, summed up by its first line."""

from pathlib import Path


def paths() -> dict[str, Path]:
    """The file of each example, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def summary(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
