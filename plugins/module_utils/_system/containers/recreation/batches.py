"""Containers that depend on each other are made in order. If they change their network, all do, or none."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

from ...._core.errors import HostError, HotpathError, VerificationError
from .. import kinship
from ..compose_parser import HEALTHY
from ..engine import Client
from ..model import Container
from . import keeping, readiness
from .keeping import Terms


def arrange(client: Client, terms: Mapping[str, Terms], moving: Sequence[str]) -> list[dict[str, Terms]]:
    """The batches in order, each with the terms of its containers."""
    if len(terms) < 2:
        return [dict(terms)]
    state = readiness.state_of(client)
    found = [one for one in state.live.containers if one.name in terms] if state.live else []
    batches = [{name: one} for name, one in terms.items() if name not in {one.name for one in found}]
    for family in kinship.families(found, state.default_network):
        names = [one.name for one in family]
        together = names if len(set(names).intersection(moving)) > 1 else []
        own = {
            one.name: replace(terms[one.name], batch=together, signs=_awaited(client, one, family[place + 1 :]))
            for place, one in enumerate(family)
        }
        batches += [own] if together else [{name: one} for name, one in own.items()]
    return batches


def _awaited(client: Client, container: Container, later: Sequence[Container]) -> list[str]:
    """As in Compose, a health check is waited for only where depends_on says so."""
    service = container.origin.service if container.origin else ""
    must_be_healthy = any(one.origin and one.origin.needs.get(service) == HEALTHY for one in later)
    signs = readiness.signs_of(client.host, container) if later else []
    return [sign for sign in signs if must_be_healthy or sign != readiness.HEALTHY]


def keep(client: Client, batch: Mapping[str, Terms]) -> dict[str, keeping.Kept]:
    """If one is refused, none is kept."""
    kept: dict[str, keeping.Kept] = {}
    try:
        for name, terms in batch.items():
            if old := keeping.keep(client, name, terms):
                kept[name] = old
    except HotpathError as error:
        for name in kept:
            keeping.release(client, name)
        if len(batch) == 1:
            raise
        raise HostError(f"{error} {', '.join(batch)} move together, so all of them were left alone.") from error
    return kept


def halt(client: Client, name: str) -> None:
    if container := client.find(name):
        client.stop(container)


def verify(client: Client, name: str) -> None:
    """A proxy ends if a name does not resolve, and no depends_on need say so. It gets a second start at the end."""
    olds = _batch_of(client, name)
    try:
        keeping.verify(client, name)
    except VerificationError:
        old, new = keeping.kept(client, name), client.find(name)
        is_alike = old and new and not client.differences(old.spare.blueprint, new.blueprint, with_network=False)
        if not (is_alike and name in [one.name for one in olds[:-1]]):
            raise
    for old in olds if olds and olds[-1].name == name else []:
        if old.name not in keeping.verified(client):
            _start_again(client, old.name)
            keeping.verify(client, old.name)


def _start_again(client: Client, name: str) -> None:
    if (container := client.find(name)) and not container.vanishes:
        client.stop(container)
        client.start(container.id)


def put_back(client: Client, name: str) -> None:
    """The first container of a batch brings the others back too."""
    if not (olds := _batch_of(client, name)):
        keeping.put_back(client, name)
        return
    keeping.note_verified(client, keeping.verified(client) - {old.name for old in olds})
    for old in reversed(olds):
        # One that is removed as it stops must first have its files saved.
        if (present := client.find(old.name)) and present.id != old.id and not present.vanishes:
            client.stop(present)
    try:
        for late in [old for old in olds if not _comes_back(client, old)]:
            _start_again(client, late.name)
    except HostError as error:
        raise HostError(f"{error} The old containers are still kept, and the next run puts them back.") from error
    for old in olds:
        keeping.release(client, old.name)


def _comes_back(client: Client, old: keeping.Kept) -> bool:
    keeping.reinstate(client, old)
    try:
        readiness.wait_for(client, old.name, old.terms.signs)
    except VerificationError:
        return False
    return True


def recover(client: Client, name: str) -> None:
    """A batch that a killed run has left half made goes back whole, unless its owner has deployed others since."""
    is_torn, is_ours = False, True
    for old in _batch_of(client, name):
        new = client.find(old.name)
        if new is None or new.id == old.id:
            is_torn = True
        else:
            is_torn |= new.status not in ("running", "paused") and old.name not in keeping.verified(client)
            is_ours &= not client.differences(old.spare.blueprint, new.blueprint, with_network=False)
    (put_back if is_torn and is_ours else keeping.recover)(client, name)


def companions(client: Client, name: str) -> list[str]:
    return [old.name for old in _batch_of(client, name)]


def _batch_of(client: Client, name: str) -> list[keeping.Kept]:
    """Those that are still kept. Empty for a container that is alone."""
    old = keeping.kept(client, name)
    return [one for other in old.terms.batch if (one := keeping.kept(client, other))] if old else []
