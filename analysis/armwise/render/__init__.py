"""Every view of a result: terminal, HTML, Markdown, CSV and the weekly folder.

A result is put into words and tables once, as a `document.Document`, and `printers` only lay that
out. Nothing that a report needs imports a numerical library, so a web worker can render its page.
"""
