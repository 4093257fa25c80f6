"""What a service's metrics offer: which ones look right, and whether those that the user has named are there. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Iterable, Iterator, Mapping, Sequence

from ..._core.errors import Refusal, listed
from .growth import BUCKET, Metrics, variable_of
from .page import Series
from .selector import Matcher, Selector

_OF_REQUESTS = re.compile(r"request|response|http|rpc|handled|quer(y|ies)", re.IGNORECASE)
_OF_SOMETHING_ELSE = re.compile(r"^(promhttp|go|process|python|scrape)_|client|bytes|size")
_STATUS = ("code", "status", "status_code", "response_code", "http_status", "http_response_status_code")


class Catalogue:
    def __init__(self, series: Iterable[Series], declared: Iterable[str] = ()) -> None:
        self._labels: dict[str, list[dict[str, str]]] = defaultdict(list, {name: [] for name in declared})
        for one in series:
            self._labels[one.name].append(dict(one.labels))

    def asking(self, of_host: Sequence[Matcher] = ()) -> Refusal:
        """For a user who has named no metric."""
        return Refusal(f"Name the counter of this host's requests in {variable_of('requests')}. {self._offer(of_host)}")

    def require(self, metrics: Metrics) -> None:
        """A selector of errors may match nothing yet. A slip in it must not pass for that."""
        for role, one in metrics.named.items():
            told, found = f"{variable_of(role)} is {one}", self._labels.get(one.name)
            if found is None and not (role == "errors" and re.sub("_total$", "", one.name) in self._labels):
                kind = "histogram with buckets" if role == "latency" else "metric"
                raise Refusal(f"{told}, and there is no such {kind}. {self._offer()}")
            known = sorted({label for labels in found or [] for label in labels})
            if unknown := [each.label for each in one.matchers if each.label not in known and not each.accepts("")]:
                if found:
                    raise Refusal(
                        f"{told}, and that metric has no label {unknown[0]}. It has: {listed(known) or 'none'}."
                    )
            elif role != "errors" and not any(map(one.matches, found or [])):
                raise Refusal(f"{told}, which matches no series. {_values(one, found or [])}")

    def _offer(self, of_host: Sequence[Matcher] = ()) -> str:
        offers = []
        for role, found in self._likely():
            selectors = [str(one._replace(matchers=(*one.matchers, *of_host))) for one in found]
            offers += [f"{variable_of(role)}: {listed(selectors, ' or ', most=5)}"] if found else []
        return (
            f"These look right. {'. '.join(offers)}." if offers else "None of the metrics looks like one of requests."
        )

    def _likely(self) -> Iterator[tuple[str, list[Selector]]]:
        names = [name for name in sorted(self._labels) if is_of_requests(name) and self._labels[name]]
        counters = [name for name in names if re.search(r"(?<!seconds)_total$", name)]
        counters += [name for name in names if name.endswith("_count")]
        failures = [name for name in counters if re.search("error|fail|exception", name)]
        requests = [name for name in counters if name not in failures]
        by_status = [
            Selector(name, (Matcher(label, "=~", "5.."),))
            for name in requests
            for label in _STATUS
            if any(label in labels for labels in self._labels[name])
        ]
        yield "requests", list(map(Selector, requests))
        yield "errors", [*by_status, *map(Selector, failures)]
        yield "latency", [Selector(name[: -len(BUCKET)]) for name in names if name.endswith(BUCKET)]


def is_of_requests(name: str) -> bool:
    return bool(_OF_REQUESTS.search(name)) and not _OF_SOMETHING_ELSE.search(name)


def _values(selector: Selector, found: Sequence[Mapping[str, str]]) -> str:
    seen = {one.label: sorted({labels.get(one.label, "") for labels in found} - {""}) for one in selector.matchers}
    return " ".join(f"The label {label} has: {listed(values)}." for label, values in seen.items()) or "It has none yet."
