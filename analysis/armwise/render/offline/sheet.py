"""The names under which `armwise offline backtest` prints and writes its document."""

from armwise.render.offline.files import write_page as write_sheet
from armwise.render.printers.terminal import print_document as print_sheet

__all__ = ["print_sheet", "write_sheet"]
