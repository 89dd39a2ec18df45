"""Names and labels of what the operator makes. They are deterministic, so nothing is ever made twice."""

import hashlib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from clawflow.api.base import GROUP

RUN = f"{GROUP}/run"
RUN_UID = f"{GROUP}/run-uid"
FLOW = f"{GROUP}/flow"
TRIGGER = f"{GROUP}/trigger"
FINALIZER = f"{GROUP}/runner"

# The labels and annotations by which Argo CD, Flux and Helm know their own objects.
_TRACKING = (
    "argocd.argoproj.io/*",
    "*.toolkit.fluxcd.io/*",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
)
_LONGEST = 63  # of a label's value, and of a pod's host name


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def shortened(name: str, limit: int = _LONGEST) -> str:
    return name if len(name) <= limit else f"{name[: limit - 7].rstrip('-.')}-{digest(name)}"


def child_name(parent: str, suffix: str) -> str:
    return f"{shortened(parent, _LONGEST - len(suffix) - 1)}-{suffix}"


def inherited(labels: Mapping[str, str], allowed: Sequence[str]) -> dict[str, str]:
    """The labels that a child takes. One with a GitOps tool's tracking label would be pruned by that tool."""
    patterns = (FLOW, TRIGGER, *allowed)
    return {key: value for key, value in labels.items() if any(fnmatchcase(key, it) for it in patterns)}


def is_tracked(metadata: Mapping[str, Any]) -> bool:
    """Whether a GitOps tool would make the object anew if it were deleted."""
    keys = (*metadata.get("labels", {}), *metadata.get("annotations", {}))
    return any(fnmatchcase(key, pattern) for key in keys for pattern in _TRACKING)
