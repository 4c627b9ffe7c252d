"""Telling whether a folder is on a network file system, where SQLite's locks and its WAL cannot be relied on."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

# As Linux and macOS name them. Linux puts `fuse.` before those that run in user space.
_NETWORK_TYPES = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "9p"),
    *("ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
}


class Mount(NamedTuple):
    folder: str
    type: str


def network_file_system(folder: Path) -> str:
    """Return the type of the file system that holds a folder if that is on the network, and else nothing."""
    import psutil

    mounts = [Mount(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    return network_type(Path(os.path.realpath(folder)), mounts)


def network_type(folder: PurePath, mounts: Iterable[Mount]) -> str:
    """Return the type of the innermost mount above a folder, if that is on the network."""
    if folder.drive.startswith("\\\\"):  # on Windows, a mapped drive resolves to its share
        return "a Windows share"
    above = [mount for mount in mounts if folder.is_relative_to(mount.folder)]
    above.sort(key=lambda mount: len(mount.folder))  # of two at one folder, the later hides the earlier
    if above and above[-1].type.removeprefix("fuse.") in _NETWORK_TYPES:
        return above[-1].type
    return ""
