"""Reading X and y from a file. Nothing in the file is ever unpickled."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from derive.errors import BeyondLimit, InvalidInput
from derive.files import PathLike
from derive.runners.sweep.memory import available_memory, gigabytes

HOW_TO_SAVE = 'Save the arrays with numpy.savez("data.npz", X=X, y=y).'

OTHER_FORMATS = {
    b"\x93NUMPY": "holds a single array (numpy.save), and X and y are two",
    b"\x80": "is a pickle, which is never opened because it can run code",
    b"\x89HDF": "is an HDF5 file, which derive does not read",
    b"MATLAB 7.3": "is a MATLAB 7.3 file, which derive does not read (it does read -v7)",
}


def read_data(path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The arrays X and y of a NumPy archive (.npz) or a MATLAB file (.mat), as they were saved."""
    file = Path(path).expanduser()
    try:
        with open(file, "rb") as stream:
            opening = stream.read(16)
            stream.seek(0)
            if opening.startswith(b"PK"):
                return _read_archive(stream, file)
            if opening.startswith(b"MATLAB 5"):
                return _read_matlab(stream, file)
    except FileNotFoundError:
        raise InvalidInput(f"there is no file {file}") from None
    except InvalidInput:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InvalidInput(f"cannot read {file}: {reason}") from error
    known = [what for magic, what in OTHER_FORMATS.items() if opening.startswith(magic)]
    what = known[0] if known else "is not a NumPy archive" if opening else "is empty"
    raise InvalidInput(f"{file} {what}. {HOW_TO_SAVE}")


def _read_archive(stream: BinaryIO, file: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(stream, allow_pickle=False) as archive:
        sizes = {item.filename: item.file_size for item in archive.zip.infolist()}
        if any(name.endswith(".pkl") for name in sizes):
            raise InvalidInput(f"{file} holds pickled objects (torch.save, say). {HOW_TO_SAVE}")
        if archive.files == ["arr_0"]:  # numpy.savez(file, a_dictionary) pickles it.
            _member(archive, "arr_0", file)
        names = _names(archive.files, file)
        size = sum(sizes.get(f"{name}.npy", 0) for name in names)
        if size > available_memory():
            raise BeyondLimit(f"{file} unpacks to {gigabytes(size)}, more than the free memory")
        return _member(archive, names[0], file), _member(archive, names[1], file)


def _member(archive: Any, name: str, file: Path) -> np.ndarray:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InvalidInput(
            f"{name} in {file} is a pickled array (dtype object), which is never opened because it "
            f"can run code. Convert with numpy.asarray(..., dtype=float). {HOW_TO_SAVE}"
        ) from None


def _read_matlab(stream: BinaryIO, file: Path) -> tuple[np.ndarray, np.ndarray]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        arrays = loadmat(stream)
    except (MatReadError, TypeError, IndexError) as error:
        raise ValueError(str(error)) from error
    features, labels = _names((name for name in arrays if not name.startswith("__")), file)
    return arrays[features], arrays[labels]


def _names(available: Iterable[str], file: Path) -> tuple[str, str]:
    """What X and y are called: so, in either case, or unnamed as numpy.savez(file, X, y) has it."""
    names = list(available)
    if names == ["arr_0", "arr_1"]:
        return "arr_0", "arr_1"
    features = [name for name in ("X", "x") if name in names]
    labels = [name for name in ("y", "Y") if name in names]
    if features and labels:
        return features[0], labels[0]
    missing = " or ".join(name for name, found in (("X", features), ("y", labels)) if not found)
    held = ", ".join(names[:12]) or "nothing"
    raise InvalidInput(f"{file} has no array named {missing}: it holds {held}. {HOW_TO_SAVE}")
