"""Plain NumPy arrays: one person's joints, with a row for every frame."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED

import numpy as np

from gaitmodels.formats import pickles
from gaitmodels.formats.joints import ORDERS, to_coco17
from gaitmodels.formats.poses import Hints, Poses, Source, Unclear, check_size, in_pixels

MAX_BYTES = 1 << 30


def read(source: Source, hints: Hints) -> Poses:
    joints = as_joints(load(source.path))
    third = joints[..., 2:]
    if 5 * np.count_nonzero((third < 0) & (third != -1)) > third.size:  # some tools mark a missing joint with -1
        raise Unclear("its joints' third values are often negative, so they are no confidences. Save x and y alone")
    return in_pixels(one_person(source.name, joints, hints, ("coco17",)), hints)


def as_joints(array: np.ndarray) -> np.ndarray:
    """(T, K, 2 or 3), also from (T, 3K), or from an array with one more axis of length 1."""
    if array.dtype.kind not in "fiub":
        raise ValueError("its array does not hold numbers")
    shape = array.shape
    if not array.size:
        return np.empty((0, 17, 3))
    if array.ndim == 4 and 1 in shape[:2]:
        array = array.reshape(-1, *shape[2:])
    elif array.ndim == 2 and shape[1] in {3 * count for count, _ in ORDERS.values()}:
        array = array.reshape(len(array), -1, 3)
    if array.ndim >= 3 and min(array.shape[-2:]) >= 16:
        raise ValueError(f"it holds silhouettes or other pictures, of shape {shape}, and no poses")
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise ValueError(f"its array has shape {shape}")
    return array


def one_person(name: Path, joints: np.ndarray, hints: Hints, usual: tuple[str, ...]) -> Poses:
    count = len(joints)
    keypoints = to_coco17(joints, hints.joints if count else None, usual)
    return Poses(name, np.arange(count), keypoints, ids=np.ones(count, np.int64), count=count)


def load(path: Path) -> np.ndarray:
    check_size(path, MAX_BYTES)
    if path.suffix.lower() == ".pkl":
        return pickles.array(next(pickles.objects(path.read_bytes())))
    with path.open("rb") as file:
        if not file.peek(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            raise ValueError("NumPy did not write it")
        try:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else _member(loaded)
        except ValueError as error:
            if "allow_pickle" in str(error):
                raise Unclear("it holds pickled objects, which may be code and were not read. Save numbers") from None
            raise


def _member(archive: np.lib.npyio.NpzFile) -> np.ndarray:
    if {"meta", "offsets"} <= set(archive):
        raise Unclear("it is a skeleton file already. Use it as it is")
    members = archive.zip.infolist() if archive.zip else []
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise ValueError("NumPy did not write it")
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise Unclear(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB. Split it")
    if len(archive) != 1 and "keypoints" not in archive:
        raise ValueError(f"it has {len(archive)} arrays, and none is called keypoints")
    return np.asarray(archive["keypoints" if "keypoints" in archive else archive.files[0]])
