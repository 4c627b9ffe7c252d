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
_CLONED = "\tclone:"


class Checkout(NamedTuple):
    project: str
    top: Path  # the top of this working tree
    folder: Path  # the main checkout, also when asked from a worktree
    watched: list[str]  # the answer holds until one of these changes
    problem: str = ""  # why git could not say, when it could not
    relatives: tuple[tuple[str, str], ...] = ()  # such as ("a fork of", its upstream). Only `locate` gives them.


class GitFailed(Exception):
    pass


def locate(folder: Path, env: Mapping[str, str], _hops: int = 0) -> Checkout:
    folder = Path(os.path.realpath(folder))
    watched = []
    for top in (folder, *folder.parents):
        watched.append(str(top / ".git"))
        if os.path.isfile(top / ".git") or os.path.isfile(top / ".git" / "HEAD"):
            try:
                remotes = git(top, env, "remote").splitlines()
                checkout = _repository(top, remotes, env, watched, _hops)
                return checkout._replace(relatives=_relatives(top, remotes, env))
            except GitFailed as error:
                return Checkout(_path_id("path", top), top, top, watched, f"git could not read {top}: {error}")
    return outside_git(folder)._replace(watched=watched)


def outside_git(folder: Path) -> Checkout:
    return Checkout(_path_id("path", folder), folder, folder, [])


def is_untold(project: str, plain_folders: Collection[str]) -> bool:
    """Whether a conversation of this machine that is filed under this id may really be any project's."""
    if not project.startswith("path:") or project in plain_folders:
        return project == "unknown"
    folder = project.removeprefix("path:")
    is_stray_worktree = os.path.isfile(os.path.join(folder, ".git"))
    return is_stray_worktree or not os.path.isdir(folder)


def remembered(root: Path, folder: Path, env: Mapping[str, str]) -> Checkout:
    """As `locate`, but it asks git again only when something that the answer rests on has changed."""
    real = os.path.realpath(folder)
    path = files.cache_for(root, files.CHECKOUTS, real)
    match files.read_cache(path):
        case [str(of), str(project), str(top), str(main), dict(stamps)] if of == real:
            if all(files.stamp(each) == stamp for each, stamp in stamps.items()):
                return Checkout(forge_urls.canonical(project), Path(top), Path(main), list(stamps))
    found = locate(folder, env)
    if not found.problem and root.is_dir():
        stamps = {each: files.stamp(each) for each in found.watched}
        files.write_cache(path, [real, found.project, str(found.top), str(found.folder), stamps])
    return found


def _repository(top: Path, remotes: list[str], env: Mapping[str, str], watched: list[str], hops: int) -> Checkout:
    common = Path(os.path.realpath(top / git(top, env, "rev-parse", "--git-common-dir", check=True)))
    main = common.parent if common.name == ".git" else top
    watched.append(str(common / "config"))
    if remotes and (url := _remote_url(top, "origin" if "origin" in remotes else remotes[0], env)):
        if project := remote_id(url):
            return Checkout(project, top, main, watched)
        origin = Path(os.path.realpath(main / url.removeprefix("file://")))
        origin = origin.parent if origin.name == ".git" else origin
        if os.path.exists(origin / ".git") and origin != main and hops < _MAX_LOCAL_CLONES:
            # A clone of a checkout on this disk is the same project as that checkout.
            source = locate(origin, env, hops + 1)
            return Checkout(source.project, top, main, watched + source.watched, source.problem)
        return Checkout(_path_id("file", origin).removesuffix(".git"), top, main, watched)
    watched += [str(common / name) for name in ("HEAD", "index", "logs/HEAD", "reftable/tables.list")]
    root = root_commit(main, env)
    return Checkout(f"commit:{root}" if root else _path_id("path", main), top, main, watched)


def _relatives(top: Path, remotes: list[str], env: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    found = []
    if "upstream" in remotes and (upstream := remote_id(_remote_url(top, "upstream", env))):
        found.append(("a fork of", upstream))
    may_be_submodule = any(os.path.isfile(parent / ".gitmodules") for parent in top.parents)
    if may_be_submodule and (outer := git(top, env, "rev-parse", "--show-superproject-working-tree")):
        found.append(("a submodule of", locate(Path(outer), env).project))
    return tuple(found)


def _remote_url(top: Path, name: str, env: Mapping[str, str]) -> str:
    url = git(top, env, "config", "--get-all", f"remote.{name}.url").partition("\n")[0]
    project = remote_id(url)
    if project and "." not in project.partition("/")[0]:
        # A shorthand such as gh:acme/shop. Other `insteadOf` rules name mirrors, which differ between machines.
        return git(top, env, "remote", "get-url", "--", name)
    return url


def remote_id(url: str) -> str | None:
    """Host and path, without scheme, user, credentials, port or `.git`. None for a folder on this machine."""
    host = r"(?P<host>\[[^\]]+\]|[^/:@\\]+)"
    after_user = rf"{host}(?::\d*)?(?P<path>/[^?#]*)?(?:[?#].*)?"
    forms = (
        rf"(?!file:)[\w+.:-]+://(?:[^/]*@)?{after_user}",
        rf"(?!file:)[\w+.:-]+://.*@{after_user}",  # a password with a slash in it
        rf"(?![A-Za-z]:|file:)(?:[^/]*@)?{host}:(?P<path>.*)",
    )
    match = next(filter(None, (re.fullmatch(form, url) for form in forms)), None)
    if not match:
        return None
    name = _SSH_ALIASES.get(match["host"].lower(), match["host"].lower())
    path = (match["path"] or "").strip("/").removesuffix(".git").rstrip("/")
    return forge_urls.canonical(_as_id(f"{name}/{path.lower() if name in _CASELESS_HOSTS else path}"))


def project_id(name: str) -> str:
    """From an id as a person writes it, or from a remote's URL."""
    if name.startswith(("path:", "commit:", "file:")):
        return name
    return remote_id(name) or remote_id(f"https://{name}") or name


def is_whole_id(name: str) -> bool:
    return re.fullmatch(r"(path|commit|file):.+|[\w-]+(\.[\w-]+)+/.+", name) is not None


def root_commit(folder: Path, env: Mapping[str, str]) -> str:
    """By first parents, so that merging an unrelated history changes nothing; from the main branch if there is one."""
    for start in ("refs/heads/main", "refs/heads/master", "HEAD", "--branches"):
        if roots := git(folder, env, "rev-list", "--max-parents=0", "--first-parent", start, "--").split():
            return roots[-1]
    return ""


def commit_at(folder: Path, env: Mapping[str, str], at: int) -> str:
    """What the checkout was at then, by its reflog. Empty where git cannot say."""
    try:
        return git(folder, env, "rev-parse", "--verify", "--quiet", f"HEAD@{{@{at // 1000} +0000}}")
    except GitFailed:
        return ""


def may_be_clone(folder: Path, env: Mapping[str, str]) -> bool:
    """Whether a checkout was cloned, or has commits and no reflog to tell where they came from."""
    if first := _first_in_reflog(folder, env):
        return _CLONED in first
    try:
        return bool(root_commit(folder, env))
    except GitFailed:
        return True


def clone_mark(folder: Path, env: Mapping[str, str]) -> str:
    """Return what tells this clone from another in the same folder. Empty if it is not known to be a clone."""
    first = _first_in_reflog(folder, env)
    return digest(visible(first)) if _CLONED in first else ""


def _first_in_reflog(folder: Path, env: Mapping[str, str]) -> str:
    """Ask git, since a repository in the reftable format has no file for its reflog."""
    if not os.path.exists(folder / ".git"):
        return ""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gd%x09%gs")
    try:
        return git(folder, env, "log", *options, "HEAD", "--").rpartition("\n")[2]
    except GitFailed:
        return ""


def _path_id(kind: str, folder: Path) -> str:
    return _as_id(f"{kind}:{folder.as_posix()}")


def _as_id(text: str) -> str:
    """Never scrubbed: that would join different projects, and rename them whenever the scrubber changed."""
    text = visible(text)
    return text if len(text) <= _MAX_ID else f"{text[:_MAX_ID]}#{digest(text)}"


def git(folder: Path, env: Mapping[str, str], *args: str, check: bool = False) -> str:
    import subprocess

    # These would make git answer for another repository, as they do inside git's own hooks.
    own = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")}
    try:
        done = subprocess.run(
            ["git", *args], cwd=folder, env=own, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(error) from error
    if check and done.returncode:
        raise GitFailed(os.fsdecode(done.stderr).partition("\n")[0])
    return os.fsdecode(done.stdout).rstrip("\r\n") if done.returncode == 0 else ""


def host_name() -> str:
    import platform

    return clean(platform.node()) or "unknown"


def host_id() -> str:
    """Hashed, because the system's own id is meant to stay private."""
    import subprocess

    try:
        system_id = _system_id()
    except (OSError, subprocess.SubprocessError):
        system_id = ""
    return digest("lore/2/host", system_id)[:16] if system_id else host_name()


def _system_id() -> str:
    if sys.platform == "win32":
        import winreg

        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SOFTWARE\Microsoft\Cryptography") as key:
            return str(winreg.QueryValueEx(key, "MachineGuid")[0])
    elif sys.platform == "darwin":
        import subprocess

        listing = subprocess.check_output(["/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"], text=True)
        found = re.search(r'"IOPlatformUUID" = "([^"]+)"', listing)
        return found[1] if found else ""
    else:
        return Path("/etc/machine-id").read_text().strip()
