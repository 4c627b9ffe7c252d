"""Which project a folder belongs to, and which host this is."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from lore.base import files, forge_urls
from lore.base.text import clean, digest, visible

_CASELESS_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
_SSH_ALIASES = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_MAX_LOCAL_CLONES = 8
_MAX_ID = 500
_CLONED = "\tclone:"  # in the first line of a clone's reflog
# These would make git answer for another repository, as they do inside git's own hooks.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Checkout(NamedTuple):
    """A folder's project, and where its working tree is."""

    project: str
    top: Path  # the top of this working tree
    folder: Path  # the main checkout, also when asked from a worktree
    watched: list[str]  # the answer holds until one of these changes
    problem: str = ""  # why git could not say, when it could not
    relatives: tuple[tuple[str, str], ...] = ()  # such as ("a fork of", its upstream). Only `locate` gives them.


class GitFailed(Exception):
    pass


def locate(folder: Path, env: Mapping[str, str], _hops: int = 0) -> Checkout:
    """Return the checkout that a folder is in, by asking git."""
    folder = Path(os.path.realpath(folder))
    watched = []
    for top in (folder, *folder.parents):
        watched.append(str(top / ".git"))
        if os.path.isfile(top / ".git") or os.path.isfile(top / ".git" / "HEAD"):
            try:
                remotes = run_git(top, env, "remote").splitlines()
                checkout = _repository(top, remotes, env, watched, _hops)
                return checkout._replace(relatives=_relatives(top, remotes, env))
            except GitFailed as error:
                return Checkout(_path_id("path", top), top, top, watched, f"git could not read {top}: {error}")
    return outside_git(folder)._replace(watched=watched)


def outside_git(folder: Path) -> Checkout:
    """Return the checkout for a folder that is in no repository, which is a project by itself."""
    return Checkout(_path_id("path", folder), folder, folder, [])


def may_be_any_project(project: str, plain_folders: Collection[str]) -> bool:
    """Return whether a conversation of this machine that is filed under this id may really be any project's."""
    if not project.startswith("path:") or project in plain_folders:
        return project == "unknown"
    folder = project.removeprefix("path:")
    is_stray_worktree = os.path.isfile(os.path.join(folder, ".git"))
    return is_stray_worktree or not os.path.isdir(folder)


def locate_cached(root: Path, folder: Path, env: Mapping[str, str]) -> Checkout:
    """Return what `locate` does, but ask git again only when something that the answer rests on has changed."""
    real = os.path.realpath(folder)
    path = files.cache_path(root, files.CHECKOUTS_CACHE, real)
    match files.read_cache(path):
        case [str(cached_folder), str(project), str(top), str(main), dict(stamps)] if cached_folder == real:
            if all(files.change_stamp(file) == stamp for file, stamp in stamps.items()):
                return Checkout(forge_urls.canonical_id(project), Path(top), Path(main), list(stamps))
    checkout = locate(folder, env)
    if not checkout.problem and root.is_dir():
        stamps = {file: files.change_stamp(file) for file in checkout.watched}
        files.write_cache(path, [real, checkout.project, str(checkout.top), str(checkout.folder), stamps])
    return checkout


def _repository(top: Path, remotes: list[str], env: Mapping[str, str], watched: list[str], hops: int) -> Checkout:
    """Identify a repository by its remote, else by its first commit, else by its path. `watched` is added to."""
    git_folder = run_git(top, env, "rev-parse", "--git-common-dir", check=True)
    common = Path(os.path.realpath(top / git_folder))
    main = common.parent if common.name == ".git" else top
    watched.append(str(common / "config"))
    url = _main_remote_url(top, remotes, env)
    if not url:
        watched += [str(common / name) for name in ("HEAD", "index", "logs/HEAD", "reftable/tables.list")]
        commit = root_commit(main, env)
        if commit:
            return Checkout(f"commit:{commit}", top, main, watched)
        return Checkout(_path_id("path", main), top, main, watched)
    project = from_remote_url(url)
    if project:
        return Checkout(project, top, main, watched)
    origin = Path(os.path.realpath(main / url.removeprefix("file://")))
    if origin.name == ".git":
        origin = origin.parent
    if os.path.exists(origin / ".git") and origin != main and hops < _MAX_LOCAL_CLONES:
        # A clone of a checkout on this disk is the same project as that checkout.
        source = locate(origin, env, hops + 1)
        return Checkout(source.project, top, main, watched + source.watched, source.problem)
    return Checkout(_path_id("file", origin).removesuffix(".git"), top, main, watched)


def _relatives(top: Path, remotes: list[str], env: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    relatives = []
    if "upstream" in remotes:
        upstream = from_remote_url(_remote_url(top, "upstream", env))
        if upstream:
            relatives.append(("a fork of", upstream))
    may_be_submodule = any(os.path.isfile(parent / ".gitmodules") for parent in top.parents)
    if may_be_submodule:
        superproject = run_git(top, env, "rev-parse", "--show-superproject-working-tree")
        if superproject:
            relatives.append(("a submodule of", locate(Path(superproject), env).project))
    return tuple(relatives)


def _main_remote_url(top: Path, remotes: list[str], env: Mapping[str, str]) -> str:
    """Return the URL of `origin`, else of the first remote, else an empty string."""
    if not remotes:
        return ""
    name = "origin" if "origin" in remotes else remotes[0]
    return _remote_url(top, name, env)


def _remote_url(top: Path, name: str, env: Mapping[str, str]) -> str:
    url = run_git(top, env, "config", "--get-all", f"remote.{name}.url").partition("\n")[0]
    project = from_remote_url(url)
    if project and "." not in project.partition("/")[0]:
        # A shorthand such as gh:acme/shop. Other `insteadOf` rules name mirrors, which differ between machines.
        return run_git(top, env, "remote", "get-url", "--", name)
    return url


def from_remote_url(url: str) -> str | None:
    """Return the project id for a remote's URL, or None for a folder on this machine.

    It is the host and the path, without scheme, user, credentials, port or `.git`.
    """
    host = r"(?P<host>\[[^\]]+\]|[^/:@\\]+)"
    after_user = rf"{host}(?::\d*)?(?P<path>/[^?#]*)?(?:[?#].*)?"
    forms = (
        rf"(?!file:)[\w+.:-]+://(?:[^/]*@)?{after_user}",
        rf"(?!file:)[\w+.:-]+://.*@{after_user}",  # a password with a slash in it
        rf"(?![A-Za-z]:|file:)(?:[^/]*@)?{host}:(?P<path>.*)",
    )
    for form in forms:
        match = re.fullmatch(form, url)
        if match:
            return _id_on_host(match["host"].lower(), match["path"] or "")
    return None


def _id_on_host(host: str, path: str) -> str:
    host = _SSH_ALIASES.get(host, host)
    path = path.strip("/").removesuffix(".git").rstrip("/")
    if host in _CASELESS_HOSTS:
        path = path.lower()
    return forge_urls.canonical_id(_as_id(f"{host}/{path}"))


def from_name(name: str) -> str:
    """Return the project id for an id as a person writes it, or for a remote's URL."""
    if name.startswith(("path:", "commit:", "file:")):
        return name
    return from_remote_url(name) or from_remote_url(f"https://{name}") or name


def is_full_id(name: str) -> bool:
    return re.fullmatch(r"(path|commit|file):.+|[\w-]+(\.[\w-]+)+/.+", name) is not None


def root_commit(folder: Path, env: Mapping[str, str]) -> str:
    """Return the first commit, of the main branch if there is one, or an empty string.

    It follows first parents, so that merging an unrelated history changes nothing.
    """
    for start in ("refs/heads/main", "refs/heads/master", "HEAD", "--branches"):
        roots = run_git(folder, env, "rev-list", "--max-parents=0", "--first-parent", start, "--").split()
        if roots:
            return roots[-1]
    return ""


def commit_at(folder: Path, env: Mapping[str, str], at: int) -> str:
    """Return the commit that was checked out at a time, by the reflog. Empty where git cannot say."""
    try:
        return run_git(folder, env, "rev-parse", "--verify", "--quiet", f"HEAD@{{@{at // 1000} +0000}}")
    except GitFailed:
        return ""


def may_be_clone(folder: Path, env: Mapping[str, str]) -> bool:
    """Return whether a checkout was cloned, or has commits and no reflog to tell where they came from."""
    first = _first_in_reflog(folder, env)
    if first:
        return _CLONED in first
    try:
        return bool(root_commit(folder, env))
    except GitFailed:
        return True


def clone_fingerprint(folder: Path, env: Mapping[str, str]) -> str:
    """Return what tells this clone from another in the same folder. Empty if it is not known to be a clone."""
    first = _first_in_reflog(folder, env)
    return digest(visible(first)) if _CLONED in first else ""


def _first_in_reflog(folder: Path, env: Mapping[str, str]) -> str:
    """Return the reflog's oldest line. It asks git, since a repository in the reftable format has no file for it."""
    if not os.path.exists(folder / ".git"):
        return ""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gd%x09%gs")
    try:
        return run_git(folder, env, "log", *options, "HEAD", "--").rpartition("\n")[2]
    except GitFailed:
        return ""


def _path_id(kind: str, folder: Path) -> str:
    return _as_id(f"{kind}:{folder.as_posix()}")


def _as_id(text: str) -> str:
    """Return the text as an id, which is printable and not too long.

    It is never scrubbed: that would join different projects, and rename them whenever the scrubber changed.
    """
    text = visible(text)
    if len(text) <= _MAX_ID:
        return text
    return f"{text[:_MAX_ID]}#{digest(text)}"


def run_git(folder: Path, env: Mapping[str, str], *args: str, check: bool = False) -> str:
    """Run git and return its output. If git reports an error, that is empty, or with `check` raises GitFailed."""
    import subprocess

    git_env = {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}
    try:
        result = subprocess.run(
            ["git", *args], cwd=folder, env=git_env, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(error) from error
    if result.returncode == 0:
        return os.fsdecode(result.stdout).rstrip("\r\n")
    if check:
        raise GitFailed(os.fsdecode(result.stderr).partition("\n")[0])
    return ""


def host_name() -> str:
    import platform

    return clean(platform.node()) or "unknown"


def host_id() -> str:
    """Return an id for this host. It is a hash, because the system's own id is meant to stay private."""
    import subprocess

    try:
        system_id = _system_id()
    except (OSError, subprocess.SubprocessError):
        system_id = ""
    if not system_id:
        return host_name()
    return digest("lore/2/host", system_id)[:16]


def _system_id() -> str:
    if sys.platform == "win32":
        import winreg

        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SOFTWARE\Microsoft\Cryptography") as key:
            return str(winreg.QueryValueEx(key, "MachineGuid")[0])
    elif sys.platform == "darwin":
        import subprocess

        listing = subprocess.check_output(["/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"], text=True)
        match = re.search(r'"IOPlatformUUID" = "([^"]+)"', listing)
        return match[1] if match else ""
    else:
        return Path("/etc/machine-id").read_text().strip()
