"""Rewriting a command that tree-sitter's grammar for bash misreads into one that it reads right. Light."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

HERE_DOCUMENT = "\ufffe"  # begins the name of a file that stands for a here-document. Its number follows.
_ON_ONE_LINE = ("command", "file_redirect", "declaration_command", "unset_command")
_ENDS_OF_A_WORD = bytes.maketrans(b"\t;&|()<>", b" " * 8)
_MAX_DELIMITER_BYTES = 100


def with_lines_ended(source: bytes, root: Node) -> bytes:
    """Put a `;` wherever the grammar took the next line for more arguments.

    It does so after a pipeline of three commands if a redirection follows, and before a line that begins with `\\`.
    """
    if source.count(b"\n") < 2 or (source.count(b"|") < 2 and b"\n\\" not in source):
        return source
    ends = []
    pending = [root]
    while pending:
        node = pending.pop()
        children = node.children
        pending += [child for child in children if child.child_count]
        if node.type in _ON_ONE_LINE:
            ends += _overlooked_line_ends(source, children)
    starts = [0, *sorted(ends)]
    return b";".join(source[start:end] for start, end in zip(starts, [*starts[1:], len(source)], strict=True))


def _overlooked_line_ends(source: bytes, children: list[Node]) -> list[int]:
    parts = [child for child in children if child.type != "comment"]
    ends = []
    for position, part in enumerate(parts[1:]):
        end = parts[position].end_byte
        gap = source[end : part.start_byte + 1]  # a word may begin with the line break
        if b"\n" in gap.replace(b"\\\n", b""):
            ends.append(end)
    return ends


def without_here_documents(source: bytes) -> tuple[bytes, list[str]]:
    """Return the command with a redirection from a file for each here-document, and their texts.

    The grammar fails on much that can follow `<<EOF` on its line, such as `;`, `2>&1 | tail` or another one.
    """
    lines = iter(source.split(b"\n"))
    kept = []
    texts: list[str] = []
    for line in lines:
        first, *pieces = line.replace(b"<<<", b"\0").split(b"<<")
        rewritten = [first]
        for piece in pieces:
            delimiter, rest = _split_delimiter(piece)
            body = []
            for body_line in lines:
                if body_line.lstrip(b"\t") == delimiter:
                    break
                body.append(body_line)
            else:
                return source, []
            rewritten += [f"<{HERE_DOCUMENT}{len(texts)}".encode(), rest]
            texts.append(b"\n".join(body).decode(errors="replace"))
        kept.append(b"".join(rewritten).replace(b"\0", b"<<<"))
    return b"\n".join(kept), texts


def _split_delimiter(after_operator: bytes) -> tuple[bytes, bytes]:
    """Return the word that ends a here-document, and the rest of its line."""
    text = after_operator.removeprefix(b"-").lstrip()
    word = text[:_MAX_DELIMITER_BYTES].translate(_ENDS_OF_A_WORD).partition(b" ")[0]
    return word.translate(None, b"'\"\\"), text[len(word) :]
