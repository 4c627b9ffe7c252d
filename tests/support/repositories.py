"""Editing and committing the files of a scratch home's repository."""

import subprocess


def write(home, files):
    for name, content in files.items():
        (home.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (home.cwd / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def edit(home, name, old, new):
    text = (home.cwd / name).read_text()
    assert old in text
    (home.cwd / name).write_text(text.replace(old, new))


def tree(home):
    """Every file outside .git, by its name."""
    paths = [path for path in home.cwd.rglob("*") if ".git" not in path.parts and path.is_file()]
    return {path.relative_to(home.cwd).as_posix(): path.read_bytes() for path in paths}


def commit_all(home, author="test"):
    """Commit everything, and return the start of the commit's id."""
    home.git("add", "-A")
    home.git("commit", "-q", "--allow-empty", "-m", "Change", f"--author={author} <{author}@example.com>")
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=home.cwd, env=home.env, text=True)[:10]
