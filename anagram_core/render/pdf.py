"""Just enough PDF: lossless pictures, lines and plain text, in millimetres from the top left."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

_POINTS_A_MM = 72 / 25.4
_CATALOGUE, _PAGE_TREE, _RESOURCES = 1, 2, 3  # the objects' numbers
_STRIP_ROWS = 256  # a picture is packed in strips, so that it is never copied whole


class Pdf:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._objects: list[list[bytes]] = [[]] * _RESOURCES  # in parts, joined only once
        self._pictures: list[int] = []
        self._pages: list[list[str]] = []

    def add_page(self) -> None:
        scale = _POINTS_A_MM
        self._pages.append([f"{scale:.6f} 0 0 {-scale:.6f} 0 {self.height * scale:.3f} cm 1 j"])

    def add_picture(self, image: Image.Image) -> int:
        """Store an RGB picture once, however many pages show it."""
        about = (
            f"/Type /XObject /Subtype /Image /Width {image.width} /Height {image.height} "
            "/ColorSpace /DeviceRGB /BitsPerComponent 8"
        )
        strips = (
            image.crop((0, top, image.width, min(top + _STRIP_ROWS, image.height))).tobytes()
            for top in range(0, image.height, _STRIP_ROWS)
        )
        self._pictures.append(self._add_stream(strips, about))
        return self._pictures[-1]

    def picture(self, stored: int, left: float, top: float, width: float, height: float) -> None:
        self._draw(f"q {_numbers(width, 0, 0, -height, left, top + height)} cm /P{stored} Do Q")

    def lines(
        self, strokes: Iterable[ArrayLike], width: float, grey: float = 0, dash: float = 0
    ) -> None:
        paths = [
            f"{_numbers(*point)} {'l' if at else 'm'}"
            for stroke in strokes
            for at, point in enumerate(np.asarray(stroke).tolist())
        ]
        if paths:
            self._draw(f"{width} w {grey} G [{dash or ''}] 0 d\n" + "\n".join(paths) + " S")

    def text(self, words: str, left: float, baseline: float, size: float) -> None:
        """Written in hexadecimal, in which no character can mean anything to a reader."""
        letters = words.encode("cp1252", "replace").hex()
        self._draw(f"BT /F {size} Tf 1 0 0 -1 {_numbers(left, baseline)} Tm <{letters}> Tj ET")

    @contextmanager
    def window(self, box: tuple[float, ...], origin: tuple[float, float]) -> Iterator[None]:
        """Draw from a new origin, and only inside a box: left, top, width and height."""
        self._draw(f"q {_numbers(*box)} re W n 1 0 0 1 {_numbers(*origin)} cm")
        yield
        self._draw("Q")

    def finish(self) -> bytes:
        pages = []
        for page in self._pages:
            contents = self._add_stream(["\n".join(page).encode()])
            links = f"/Parent {_PAGE_TREE} 0 R /Resources {_RESOURCES} 0 R /Contents {contents} 0 R"
            pages.append(self._add(f"<< /Type /Page {links} >>".encode()))
        kids = " ".join(f"{page} 0 R" for page in pages)
        pictures = " ".join(f"/P{stored} {stored} 0 R" for stored in self._pictures)
        paper = _numbers(self.width * _POINTS_A_MM, self.height * _POINTS_A_MM)
        font = "/Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding"
        true_size = "/ViewerPreferences << /PrintScaling /None >>"
        for number, entries in {
            _CATALOGUE: f"/Type /Catalog /Pages {_PAGE_TREE} 0 R {true_size}",
            _PAGE_TREE: f"/Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 {paper}]",
            _RESOURCES: f"/Font << /F << {font} >> >> /XObject << {pictures} >>",
        }.items():
            self._objects[number - 1] = [f"<< {entries} >>".encode()]
        return _file_of(self._objects)

    def _draw(self, operations: str) -> None:
        self._pages[-1].append(operations)

    def _add(self, *parts: bytes) -> int:
        self._objects.append([*parts])
        return len(self._objects)

    def _add_stream(self, parts: Iterable[bytes], about: str = "") -> int:
        packer = zlib.compressobj()
        packed = [*map(packer.compress, parts), packer.flush()]
        head = f"<< {about} /Filter /FlateDecode /Length {sum(map(len, packed))} >>".encode()
        return self._add(head, b"\nstream\n", *packed, b"\nendstream")


def _numbers(*values: float) -> str:
    return " ".join(f"{value:.3f}" for value in values)


def _file_of(objects: list[list[bytes]]) -> bytes:
    file = [b"%PDF-1.6\n%\xe2\xe3\xcf\xd3\n"]  # the second line says that it is binary
    index = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, parts in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % sum(map(len, file))
        file += [b"%d 0 obj\n" % number, *parts, b"\nendobj\n"]
    trailer = b"trailer\n<< /Size %d /Root %d 0 R >>\n" % (len(objects) + 1, _CATALOGUE)
    return b"".join([*file, index, trailer, b"startxref\n%d\n%%%%EOF\n" % sum(map(len, file))])
