"""The things to recommend: the sample's dictionary entries, or a CSV of films or products."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

SAMPLE = Path(__file__).resolve().parents[1] / "sample" / "rows.jsonl"

# The headings that each part usually has, the likeliest first.
HEADINGS = {
    "title": ["title", "name", "productname", "producttitle", "product", "film", "movie"],
    "description": ["description", "plot", "overview", "summary", "synopsis", "definition", "text"],
    "category": ["category", "genre", "genres", "department", "type"],
}
MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Item:
    title: str
    description: str
    category: str  # in lower case, as it is searched


class CatalogueError(Exception):
    """The file cannot be used; the message says what to do."""


def read_sample() -> list[Item]:
    rows = map(json.loads, SAMPLE.read_text(encoding="utf-8").splitlines())
    return [Item(row["name"], row["definition"], row["category"]) for row in rows]


def read_csv(path: Path, chosen: dict[str, str]) -> list[Item]:
    """`chosen` gives the heading of any part whose heading is not a usual one."""
    text = decode(path.read_bytes())
    wanted = HEADINGS | {part: [loose(heading)] for part, heading in chosen.items()}
    required = {"title", "description", *chosen}
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for _, heading_row in zip(range(MOST_TITLE_ROWS), rows, strict=False):
            places = find_places(heading_row, wanted)
            if required <= places.keys():
                items = [to_item(row, places) for row in rows]
                return [item for item in items if item.title or item.description]
    raise CatalogueError(
        f"{path} has no row with headings for all of {', '.join(sorted(required))};"
        " name its columns with --title, --description and --category"
    )


def decode(content: bytes) -> str:
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise CatalogueError(f"byte {error.start} is not UTF-8; save the file as 'CSV UTF-8'") from error


def loose(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def find_places(row: list[str], wanted: dict[str, list[str]]) -> dict[str, int]:
    cells = [loose(cell) for cell in row]
    found = {part: [cells.index(name) for name in names if name in cells] for part, names in wanted.items()}
    return {part: places[0] for part, places in found.items() if places}


def to_item(row: list[str], places: dict[str, int]) -> Item:
    cells = {part: " ".join(row[place].split()) for part, place in places.items() if place < len(row)}
    return Item(cells.get("title", ""), cells.get("description", ""), cells.get("category", "").casefold())
