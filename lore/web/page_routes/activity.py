"""The routes of the page's Activity, Sync and Trends views."""

from lore.admin import activity
from lore.core.context import Context
from lore.core.model.conversations import timestamp
from lore.core.store import trend_queries
from lore.learning import review_now, run_shapes
from lore.learning.dream import run_dream
from lore.sync import sync_status
from lore.sync.keyring import Keyring
from lore.web.page_routes.common import Json, PageRoutes, ShownCount

_CHART_WEEKS = 12


def runs(ctx: Context, limit: ShownCount = 30) -> Json:
    logged = review_now.logged_runs(ctx, "", limit + 1)
    return {"runs": [run_shapes.run_json(run) for run in logged[:limit]], "has_more": len(logged) > limit}


def dream(ctx: Context) -> Json:
    """Return what a dream would do. Nothing is changed."""
    report = run_dream.preview(ctx)
    return {
        "examined": report.settled,
        "complete": report.complete,
        "notes": [run_shapes.note_json(note) for note in report.notes],
    }


def sync(ctx: Context) -> Json:
    key = Keyring.of(ctx).current()
    return {
        "kid": key.kid.hex() if key else None,
        "automatic": ctx.settings.syncs_automatically,
        "classes": ctx.settings["sync_classes"].split(","),
        "remotes": sync_status.remote_statuses(ctx),
        "waiting": trend_queries.count_waiting_ops(ctx.store.db()),
    }


def charts(ctx: Context) -> Json:
    weeks = activity.weekly_counts(ctx, _CHART_WEEKS)
    return {"weeks": [week._asdict() | {"start": timestamp(week.start)} for week in weeks]}


ROUTES = PageRoutes(get=[runs, sync, charts], post_as_reviewer=[dream])
