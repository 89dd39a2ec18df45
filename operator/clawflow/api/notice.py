"""What the operator hands to a notifier, which sends `notify` for a Run that has no runner to do it."""

import json
from typing import Any

from clawflow.api.base import Model
from clawflow.api.wire import RunBrief

VARIABLE = "CLAWFLOW_NOTICE"
SENT = "sent"  # a notifier's outcome when all went well


class Notice(Model):
    run: RunBrief  # its Flow holds only what `notify` can read
    about: dict[str, Any]  # `run`, as templates see it

    def encoded(self) -> str:
        """The value of VARIABLE."""
        return json.dumps(self.dump(), separators=(",", ":"))
