"""One id for a repository that its host serves under several paths. Light: a search imports it.

The rules look at an id and not at the URL, so they also tell where the memory under an earlier id belongs.
"""

import re

_AZURE_FORMS = (
    r"(?:ssh\.dev\.azure\.com|vs-ssh\.visualstudio\.com)/v3/(?P<owner>[^/]+)/(?P<project>[^/]+)/(?P<name>[^/]+)",
    r"dev\.azure\.com/(?P<owner>[^/]+)/(?:(?P<project>[^/]+)/)?_git/(?:_optimized/|_full/)?(?P<name>[^/]+)",
    r"(?P<owner>[^./]+)\.visualstudio\.com/(?:defaultcollection/)?(?:(?P<project>[^/]+)/)?"
    r"_(?:git|ssh)/(?:_optimized/|_full/)?(?P<name>[^/]+)",
)
# On these, `a` and `scm` are names of owners like any other.
_OTHER_FORGES = ("github", "gitlab", "gitea", "forgejo", "codeberg")


def canonical_id(project: str) -> str:
    """Return the id that the https and the ssh clones of a repository share."""
    host, _, path = project.partition("/")
    if ":" in host or not path or host == "bitbucket.org" or any(name in host for name in _OTHER_FORGES):
        return project
    if host.endswith(("dev.azure.com", ".visualstudio.com")):
        return _azure_id(project)
    bitbucket = "scm/" in path and re.fullmatch(r"(?:[^/]+/)?scm/([^/]+/[^/]+)", path)
    if bitbucket:
        return f"{host}/{bitbucket[1].lower()}"
    return f"{host}/{_without_gerrit_prefix(host, path)}"


def _azure_id(project: str) -> str:
    spelled = project.lower().replace(" ", "%20")
    for form in _AZURE_FORMS:
        match = re.fullmatch(form, spelled)
        if match:
            # A repository that is named after its project may leave the project out.
            azure_project = match["project"] or match["name"]
            return f"dev.azure.com/{match['owner']}/{azure_project}/_git/{match['name']}"
    return project


def _without_gerrit_prefix(host: str, path: str) -> str:
    """Return the path without the `a/` that Gerrit puts before it, over https, for whoever logs in.

    Gerrit is often served under `r/` or `gerrit/`, which go too.
    """
    if "gerrit" in host or "review" in host:
        return re.sub(r"^(?:(?:a|r|gerrit)/)+", "", path)
    if not path.startswith(("a/", "r/", "gerrit/")):
        return path
    return re.sub(r"^(?:(?:r/|gerrit/)?a/)+", "", path)
