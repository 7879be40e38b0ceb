"""Searching, with the answers of MemPalace 3.11.0."""

from __future__ import annotations

from typing import Any

from mempalace import _calls
from mempalace._calls import StrPath
from mempalace.config import MempalaceConfig
from mempalace.errors import InvalidInputError, PalaceError


class SearchError(PalaceError):
    """`search` could not search, and has printed why."""


def search_memories(
    query: str,
    palace_path: StrPath | None = None,
    wing: str | None = None,
    room: str | None = None,
    source_file: StrPath | None = None,
    since: str | None = None,
    before: str | None = None,
    n_results: int = 5,
    max_distance: float = 0.0,
    vector_disabled: bool = False,
    candidate_strategy: str = "vector",
    collection_name: str | None = None,
    lang: str | None = None,
    include_media: bool = False,
    query_task: str = "search",
) -> dict[str, Any]:
    """Returns `{query, filters, total_before_filter, results}`, with the hits of the tool `search`.

    A failure is returned as `{error, results: []}`. `candidate_strategy` and `query_task` have no effect.
    """
    if candidate_strategy not in ("vector", "union"):
        raise InvalidInputError(f"candidate_strategy must be 'vector' or 'union', not {candidate_strategy!r}")
    if isinstance(source_file, (int, float)):
        raise TypeError(f"the fifth argument is source_file, a path. Did you mean n_results={source_file}?")
    given = {"wing": wing, "room": room, "source_file": source_file, "since": since, "before": before}
    filters = {name: str(value) if value else None for name, value in given.items()}
    try:
        if n_results < 1:
            raise InvalidInputError("n_results must be at least 1")
        if include_media:
            raise InvalidInputError("include_media is not supported: a palace holds text only")
        if collection_name and collection_name != MempalaceConfig().collection_name:
            raise InvalidInputError(f"there is no collection {collection_name!r}: a palace has one. Use a wing")
        found = _calls.call(
            palace_path,
            "search_memories",
            query=query,
            limit=n_results,
            max_distance=max_distance or 0.0,
            by_words_only=bool(vector_disabled),
            lang=lang,
            **filters,
        )
    except PalaceError as error:
        return {"error": str(error), "results": []}
    if found is None:
        return {"error": "No palace found", "results": [], "hint": "Run: mempalace mine <dir>"}
    if vector_disabled:
        for hit in found["results"]:
            hit.update(similarity=None, distance=None, effective_distance=None)
    return {"query": query, "filters": filters, **found}


def search(
    query: str,
    palace_path: StrPath | None = None,
    wing: str | None = None,
    room: str | None = None,
    n_results: int = 5,
    since: str | None = None,
    before: str | None = None,
) -> None:
    """Prints what `mempalace search` prints. If it cannot search, it prints why and raises SearchError."""
    try:
        if n_results < 1:
            raise InvalidInputError("n_results must be at least 1")
        found = _calls.call(
            palace_path,
            "print_search",
            query=query,
            wing=wing or None,
            room=room or None,
            limit=n_results,
            since=since,
            before=before,
        )
    except PalaceError as error:
        print(f"\n  {error}")
        raise SearchError(str(error)) from error
    if found is None:
        raise SearchError(f"No palace found at {_calls.palace_folder(palace_path)}")
