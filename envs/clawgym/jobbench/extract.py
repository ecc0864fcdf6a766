"""Runs in the sandbox: prints the text and pictures of a folder's files as JSON."""

import base64
import contextlib
import io
import json
import sqlite3
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

# Bounded, since a policy that overflowed the judge would go unscored.
TOTAL_CHARS, FILE_CHARS, MAX_FILES, MAX_IMAGES, TABLE_ROWS = 300_000, 200_000, 200, 8, 500
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def workbook(path: Path) -> Iterator[str]:
    """A formula is shown with its value, if the file has one stored."""
    load = import_module("openpyxl").load_workbook
    written, computed = (load(path, read_only=True, data_only=flag) for flag in (False, True))
    for sheet, values in zip(written.worksheets, computed.worksheets, strict=True):
        yield f"Sheet {sheet.title}"
        for number, rows in enumerate(zip(sheet.values, values.values, strict=True), 1):
            cells = [
                "" if cell is None else f"{cell}" if value in (None, cell) else f"{value} ({cell})"
                for cell, value in zip(*rows, strict=True)
            ]
            if any(cells):
                yield f"{number}\t" + "\t".join(cells)


def document(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        mammoth = import_module("mammoth")
        no_pictures = mammoth.images.img_element(lambda image: {"src": ""})
        yield mammoth.convert_to_html(file, convert_image=no_pictures).value


def slides(path: Path) -> Iterator[str]:
    for number, slide in enumerate(import_module("pptx").Presentation(str(path)).slides, 1):
        yield f"Slide {number}"
        shapes = list(slide.shapes)
        for shape in shapes:
            shapes += getattr(shape, "shapes", [])
            if shape.has_text_frame:
                yield shape.text_frame.text
            if getattr(shape, "has_table", False):
                yield from ("\t".join(c.text for c in row.cells) for row in shape.table.rows)
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            yield f"Notes: {slide.notes_slide.notes_text_frame.text}"


def pdf(path: Path) -> Iterator[str]:
    with import_module("pdfplumber").open(path) as opened:
        for page in opened.pages:
            yield f"Page {page.page_number}\n{page.extract_text()}"


def notebook(path: Path) -> Iterator[str]:
    for cell in json.loads(path.read_bytes())["cells"]:
        yield "".join(cell["source"])
        for output in cell.get("outputs", []):
            yield "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))


def database(path: Path) -> Iterator[str]:
    with contextlib.closing(sqlite3.connect(path)) as opened:
        for kind, name, sql in opened.execute("SELECT type, name, sql FROM sqlite_master"):
            yield sql or ""
            if kind == "table":
                table = '"' + name.replace('"', '""') + '"'
                yield f"{opened.execute(f'SELECT count(*) FROM {table}').fetchone()[0]} rows"
                yield from map(str, opened.execute(f"SELECT * FROM {table} LIMIT {TABLE_ROWS}"))


def plain(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        data = file.read(4 * FILE_CHARS)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield data.decode("utf-16", "replace")
    else:
        yield "[not text]" if b"\0" in data else data.decode("utf-8-sig", "replace")


READERS = {
    **dict.fromkeys((".xlsx", ".xlsm"), workbook),
    **dict.fromkeys((".db", ".sqlite", ".sqlite3"), database),
    ".docx": document,
    ".pptx": slides,
    ".pdf": pdf,
    ".ipynb": notebook,
}


def text_of(path: Path) -> str:
    text = io.StringIO()
    try:
        for piece in READERS.get(path.suffix.lower(), plain)(path):
            text.write(f"{piece}\n")
            if text.tell() > FILE_CHARS:
                break
    except Exception as error:
        # Each format has errors of its own for a damaged file.
        text.write(f"[cannot be read: {type(error).__name__}]")
    return text.getvalue()


def pictures(paths: list[Path]) -> Iterator[str]:
    """Encoded anew, so that a damaged or huge one cannot make the judge's server refuse."""
    for path in paths:
        if path.suffix.lower() in PICTURES:
            with contextlib.suppress(Exception):
                image, data = import_module("PIL.Image").open(path).convert("RGBA"), io.BytesIO()
                image.thumbnail((1024, 1024))
                image.save(data, "PNG")
                if min(image.size) >= 32:
                    yield "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()


def main(folder: Path) -> dict[str, object]:
    paths = sorted(p for p in folder.rglob("*") if p.is_file() and p.stat().st_size)[:MAX_FILES]
    texts = {path: text_of(path) for path in paths}
    # Short files first, so that each long one gets an equal part of what is left.
    left = TOTAL_CHARS
    for done, path in enumerate(sorted(paths, key=lambda each: len(texts[each]))):
        allowed = min(FILE_CHARS, left // (len(paths) - done))
        left -= min(allowed, len(texts[path]))
        if len(texts[path]) > allowed:
            texts[path] = texts[path][:allowed] + "\n[the rest is left out]\n"
    parts = [f"--- {str(path.relative_to(folder))[:200]} ---\n{texts[path]}" for path in paths]
    images = [url for _, url in zip(range(MAX_IMAGES), pictures(paths), strict=False)]
    return {"text": "\n".join(parts), "images": images}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        found = main(Path(sys.argv[1]))
    print(json.dumps(found))
