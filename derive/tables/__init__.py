"""Tables of thresholds over links and parameters."""

from derive.tables.build import table
from derive.tables.formats import FORMATS, Table
from derive.tables.requests import Request, read_links

__all__ = ["FORMATS", "Request", "Table", "read_links", "table"]
