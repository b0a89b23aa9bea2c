"""The rows of Excel workbooks and Parquet files."""

import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.data.lines import opened

LARGEST_PART = 2**30  # bytes once decompressed, of a whole workbook or of one Parquet row group

_PARQUET_ROWS = 256


def read_sheets(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """For each visible sheet, its rows of cells with their numbers."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some programs state them wrongly
        try:
            for number, values in enumerate(sheet.values, 1):
                yield (
                    number,
                    ["" if value is None else unescape(str(value)).replace("\r\n", "\n").strip() for value in values],
                )
        except damaged as error:
            raise InputError(f"{path} is not a whole workbook: {first_line(error)}") from error

    damaged = BadZipFile, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError, zlib.error
    with opened(path, "rb") as file:
        try:
            size = sum(part.file_size for part in ZipFile(file).infolist())
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which hold no text
                book = load_workbook(file, read_only=True, data_only=True) if size <= LARGEST_PART else None
        except damaged as error:
            raise InputError(f"{path} is not a whole workbook: {first_line(error)}") from error
        if book is None:
            raise InputError(f"{path} unpacks to more than the limit of {LARGEST_PART:,} bytes; save it as CSV")
        yield from (rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible")


def read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    with opened(path, "rb") as file:
        try:
            table = parquet.ParquetFile(file)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            is_too_large = any(group.total_byte_size > LARGEST_PART for group in groups)
            for batch in () if is_too_large else table.iter_batches(_PARQUET_ROWS):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error
    if is_too_large:
        raise InputError(f"{path} has a row group over the limit of {LARGEST_PART:,} bytes; write smaller ones")
