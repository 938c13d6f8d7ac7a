"""The widgets with no browser: a notebook's page that does what page.js does."""

from support.pipelines import write_cells


class Screen:
    """The cells on the screen. `attach` makes a widget's page follow and edit them."""

    def __init__(self, folder, *sources):
        self.path = write_cells(folder / "demo.ipynb", sources)
        self.cells = {f"c{number}": source for number, source in enumerate(sources, 1)}

    @property
    def sources(self):
        return list(self.cells.values())

    def attach(self, page):
        self._page, page.send = page, self._answer
        self._report()

    def type(self, cell_id, source):
        self.cells[cell_id] = source
        self._report()

    def _report(self):
        cells = [{"id": i, "cell_type": "code", "source": s} for i, s in self.cells.items()]
        self._page.receive("cells", name=self.path.name, cells=cells)

    def _answer(self, message):
        if message["action"] == "edit":
            self.cells |= {edit["id"]: edit["after"] for edit in message["edits"]}
        elif message["action"] == "insert":
            cells = list(self.cells.items())
            place = list(self.cells).index(message["below"]) + 1
            cells.insert(place, (message["request"], message["source"]))
            self.cells = dict(cells)
        elif message["action"] == "save":
            write_cells(self.path, self.sources)
        self._report()
        self._page.receive("done", request=message["request"], error=None)


def messages_of(widget):
    """A list that receives what the widget sends to its view."""
    sent = []
    widget.send = sent.append
    return sent


def descendants(widget):
    for child in getattr(widget, "children", ()):
        yield child
        yield from descendants(child)
