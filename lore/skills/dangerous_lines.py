"""Lines of a skill that deserve a second look. A list of signs, which a line that is written to deceive can evade."""

import re
from typing import NamedTuple

_REST = r"[^|;&`\n]{0,200}?"  # of the same command
_DESTRUCTIVE = {
    "deletes files": rf"""(?<![\w.-])(?<!docker\ )(?:rm|rmdir|rimraf|shred|unlink|truncate(?=\ +-)|Remove-Item)\ +\S
        | \bxargs\ {_REST}\brm\b | \bfind\ {_REST}\ -delete\b | \brsync\ {_REST}--delete | \brmtree\(""",
    "overwrites a file": r"(?<![>-])>\ ?[\"']?(?:~|\$HOME|/etc)/ | \b(?:mv|cp|ln)\ +-\w{0,4}f",
    "discards work in git": rf"""\bgit\ {_REST}(?:reset\ {_REST}--hard | clean\ | restore\ | filter-(?:branch|repo)
        | checkout\ {_REST}(?:--\ |-f\b|\.(?![\w/])) | stash\ (?:drop|clear) | branch\ {_REST}(?-i:-D)\b)""",
    "overwrites a remote": rf"\bgit\ {_REST}push\b{_REST}\ (?:--force|-\w{{0,9}}f\b|--mirror|--delete|-d\b|[+:]\w)",
    "deletes data": r"""\bdrop\ +(?:table|database|schema|index|column|user|role)\b | \bdelete\ +from\ +\S
        | \bdropdb\b | \bflush(?:all|db)\b | \bdb:(?:drop|reset|wipe)\b | \bmigrate[ :](?:reset|fresh)\b
        | \btruncate\ +table\b | (?-i:\bTRUNCATE\ ) | \balembic\ downgrade\b
        | \bdb\ reset\b | manage\.py\ (?:flush|reset_db)\b | \bdropDatabase\b | \bcrontab\ -r\b""",
    "deletes containers or servers": rf"""\b(?:docker|podman)\b{_REST}\ (?:rmi?|prune|down\ {_REST}(?:-v|--volumes))\b
        | \b(?:kubectl|helm|terraform|tofu|pulumi|aws|gcloud|gsutil|az|gh|fly|heroku)\ {_REST}
          (?<![\w.])-?(?:delete|destroy|uninstall|terminate|drain|rb|auto-approve)\b""",
    "overwrites a disk": rf"\bdd\ {_REST}of= | \b(?:mkfs|wipefs|fdisk)\b | >\ ?/dev/(?:sd|nvme|disk)",
    "ends processes": r"""(?<![\w.-])(?:kill\ +[-$\d%] | (?:pkill|killall)\ +\S)
        | \bxargs\ kill\b | \bshutdown\ (?:-|now)""",
    "changes who may use files": rf"\bch(?:mod|own|grp)\ {_REST}(?:(?-i:-R)|777)\b",
    "runs as root": r"(?<![\w.-])(?:sudo|doas)\ +\S",
    "runs what it downloads": r"""\b(?:curl|wget)\b[^\n]{0,300}?\|\ *(?:sudo\ )?(?:(?:ba|z)?sh|python3?)\b
        | \b(?:(?:ba|z)?sh|eval|source)\ [^\n]{0,20}?[$<]\((?:curl|wget)\b""",
}
# Claude Code acts on these by itself.
_POWERS = {
    "runs when the skill is loaded": r"!`|```!",
    "grants tools or adds hooks": r"^[\s{\"']{0,9}(?:allowed-tools|hooks)[\"']?\s{0,9}:",
}


class DangerousLine(NamedTuple):
    line: int  # from 1
    why: str


def find(body: str) -> list[DangerousLine]:
    """Return the lines of a skill that destroy something or gain powers, each with what it seems to do."""
    signs = _DESTRUCTIVE | _POWERS
    dangerous = []
    line_number = 1
    for command in re.findall(r"(?:\\\n|.)*\n?", body):  # a command that goes on over several lines is one
        on_one_line = " ".join(re.sub(r"\\\n", " ", command).split())
        reasons = [reason for reason, sign in signs.items() if re.search(f"(?ix){sign}", on_one_line)]
        if reasons:
            dangerous.append(DangerousLine(line_number, "; ".join(reasons)))
        line_number += command.count("\n")
    return dangerous
