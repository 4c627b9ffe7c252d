"""`lore fix`: where an error came before, and what then worked."""

from typing import NamedTuple

from lore.model.sources import RESULTS, Entry
from lore.recall import fixes, query, ranking, snippets
from lore.recall.fixes import Repair
from lore.service import searching
from lore.service.context import Context
from lore.service.searching import Spot, Where
from lore.store.index import entries

_OCCURRENCES = 200


class Occurrence(NamedTuple):
    spot: Spot
    error: snippets.Snippet
    command: Entry
    repair: Repair | None
    times: int = 1  # how often the same steps mended it


def find(ctx: Context, text: str, where: Where, limit: int) -> tuple[list[Occurrence], list[Occurrence], list[str]]:
    """Those that were mended, the most alike and latest first; those that never were; and remarks."""
    terms = query.parse_error(text)
    with searching.opened(ctx, where._replace(roles=RESULTS)) as shelf:
        alike = ranking.alike(ranking.gather(shelf.db, terms, shelf.filter, shelf.size))
        errors = [each for each in (entries.get(shelf.db, each) for each in list(alike)[:_OCCURRENCES]) if each]
        errors.sort(key=lambda each: (round(alike[each.id], 1), each.role == "error", each.at), reverse=True)
        mended: dict[object, Occurrence] = {}
        still_open: dict[object, Occurrence] = {}
        settled = set()
        for error in errors:
            command = entries.call_of(shelf.db, error)
            if not command or command.role != "command" or (error.role == "output" and fixes.only_looks(command.text)):
                continue
            later = entries.of_thread(shelf.db, error.thread, after=error.position, limit=fixes.HORIZON)
            repair = fixes.repair(command, later, lambda result: result.id in alike)
            found = Occurrence(shelf.spot(error), snippets.cut(error.text, terms), command, repair)
            if repair:
                same = *((each.file, each.text) for each in repair.steps), repair.worked.text
                mended[same] = mended[same]._replace(times=mended[same].times + 1) if same in mended else found
                settled.add(found.spot.thread.conversation)
            elif error.role == "error":
                still_open.setdefault(found.spot.thread.conversation, found)
        unmended = [each for conversation, each in still_open.items() if conversation not in settled]
        remarks = searching.remarks(ctx, shelf, where, found=bool(mended))
        return list(mended.values())[:limit], unmended[:limit], remarks
