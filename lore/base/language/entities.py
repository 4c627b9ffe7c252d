"""The files, symbols, packages and URLs that a text names, found by rule."""

import re
from collections.abc import Iterator

KINDS = ("file", "symbol", "package", "url")
_MAX_ENTITIES = 20
_MAX_CHARS = 200
_EXTENSIONS = frozenset(
    """py pyi ipynb js jsx mjs cjs ts tsx vue svelte go rs java kt kts scala swift rb php cs c h cc cpp hpp sh bash zsh
    ps1 sql md rst txt json jsonl yaml yml toml ini cfg conf env lock xml html css scss proto tf gradle mod csv prisma
    graphql ex exs dart lua nix""".split()  # noqa: SIM905
)
_BARE_FILES = ("Makefile", "Dockerfile", "Gemfile", "Procfile", "Justfile", "Jenkinsfile")
_DOT_FILES = r"\.(?:env|git\w+|npmrc|nvmrc|editorconfig|\w+rc)(?:\.\w+)?"
_PRODUCTS = r"(?i)(?:node|next|nuxt|vue|react|express|three|d3|chart|nest|ember|alpine)\.js"
_PROPER_NOUNS = frozenset(
    """GitHub GitLab JavaScript TypeScript PostgreSQL MySQL MongoDB GraphQL OpenAPI macOS iOS iPhone PyPI DevOps
    DynamoDB FastAPI WebSocket""".split()  # noqa: SIM905
)
_URL = r"https?://[^\s<>\"'`“”]+"
_INSTALL = (
    r"\b(?:pip3? install|uv add|poetry add|npm (?:i|install|add)|(?:pnpm|yarn|bun|cargo) add|go get|gem install"
    r"|(?:apt|apt-get|brew) install)(?: --?[\w-]+)* ['\"]?(@?[a-zA-Z][\w./-]*)"
)
# Each pattern, with texts of which every match has one. The patterns are slow, and most texts need none.
_PACKAGES = {
    _INSTALL: (" install ", " add ", "npm i ", "go get "),
    r"(?:No module named|Cannot find (?:module|package)) ['\"‘](@?[a-zA-Z][\w./-]*)": ("No module ", "Cannot find "),
    r"(?<![\w/.@-])(@[a-z][\w-]*/[a-z][\w-]*)": ("@",),
    r"(?<![\w/.@-])([a-z][\w-]*)(?:==|>=|~=|@\^?)\d": ("=", "@"),
    r"`([a-z][\w-]*)` (?:package|library|crate|gem)\b": ("`",),
}
_PACKAGE_CUES = tuple(cue for cues in _PACKAGES.values() for cue in cues)


def find_all(text: str) -> list[str]:
    """Return the entities in a text, such as `file:src/app.py`, `symbol:parse_header` and `url:example.com/docs`."""
    entities = []
    if "://" in text:
        entities = [f"url:{_address(url)}" for url in re.findall(_URL, text)]
        text = re.sub(_URL, " ", text)
    packages = _packages(text)
    entities += [f"package:{name.lower()}" for name in packages]
    for word in _words(text):
        if _is_file(word):
            entities.append(f"file:{word.removeprefix('./')}")
        elif word not in packages and _is_symbol(word):
            entities.append(f"symbol:{word.removesuffix('()')}")
    return [entity for entity in dict.fromkeys(entities) if len(entity) <= _MAX_CHARS][:_MAX_ENTITIES]


def find_files(text: str) -> list[str]:
    return [entity.removeprefix("file:") for entity in find_all(text) if entity.startswith("file:")]


def is_entity(node: str) -> bool:
    return node.partition(":")[0] in KINDS and ":" in node


def _packages(text: str) -> list[str]:
    if not any(map(text.__contains__, _PACKAGE_CUES)):
        return []
    names = []
    for pattern, cues in _PACKAGES.items():
        if any(cue in text for cue in cues):
            names += [name.rstrip(".") for name in re.findall(pattern, text)]
    return [name for name in names if not _is_file(name)]


def _words(text: str) -> Iterator[str]:
    """Yield the words that could be names. A placeholder or pattern stays whole, so that no part is taken for one."""
    # Most words are only small letters, which name nothing.
    others = [word for word in text.split() if not (word.isalpha() and word.islower())]
    if not others:
        return
    for word in re.findall(r"[\w./~@*<>{}$+-]+(?:\(\))?", " ".join(others)):
        word = word.rstrip(".")
        if not word.islower() or not word.isalpha():
            yield word


def _address(url: str) -> str:
    """Return a URL without its scheme, its fragment and the punctuation after it."""
    without_scheme = url.partition("://")[2]
    address = without_scheme.partition("#")[0].rstrip(".,;:!?)]/")
    host, slash, path = address.partition("/")
    return host.lower() + slash + path


def _is_file(word: str) -> bool:
    if not re.fullmatch(r"[\w./~+-]{3,200}", word) or re.fullmatch(_PRODUCTS, word):
        return False
    name = word.rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    has_extension = stem and extension in _EXTENSIONS and ("/" in word or len(stem) > 1)
    if has_extension or name in _BARE_FILES:
        return word != "process.env"
    is_script = word.startswith(("./", "bin/", "scripts/", "tools/"))
    is_relative_folder = word.endswith("/") and not word.startswith("/")
    return is_script or is_relative_folder or bool(re.fullmatch(_DOT_FILES, name))


def _is_symbol(word: str) -> bool:
    if word in _PROPER_NOUNS or not re.fullmatch(r"[A-Za-z_][\w.]{2,}(?:\(\))?", word):
        return False
    return word.endswith("()") or bool(re.search(r"[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z]", word))
