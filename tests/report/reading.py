"""Reads a page as a person would: by its text."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces, self.headings = [], [], []
        self._open = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._open = tag

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if data.strip() and self._open not in ("style", "script"):
            self.pieces.append((self._open, data.strip()))
            if self._open == "h2":
                self.headings.append(data)

    @property
    def text(self):
        return " ".join(piece for _, piece in self.pieces)
