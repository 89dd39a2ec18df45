"""`python -m tests.landing`: plays a range of seeds, and says where Clawflow and the model disagree."""

import argparse
import gc
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.landing import tally
from tests.landing.history import read_history
from tests.landing.referee import Disagreement, Referee
from tests.landing.rig import Example, import_ahead


def judge(example: Example, drawn: Counter[str]) -> None:
    """Raises Disagreement. The example's folder gets the history up to that point, in the file `story`."""
    referee = Referee(example.flow)
    history = read_history(example.site.folder, example.diary.read())
    drawn.update(tally.features(referee.outline, history))
    with (example.root / "story").open("w") as story:
        story.writelines(f"{line}\n" for line in referee.outline.describe())
        for item in history:
            print(item, file=story)
            referee.follow(item)
    referee.finish(example.remote.facts_ever_added())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.landing", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--examples", type=int, default=1, help="how many seeds to play")
    parser.add_argument("--dir", type=Path, help="where to work; the folders of failed examples stay there")
    options = parser.parse_args()
    import_ahead()
    gc.freeze()  # so that no fork copies this process's memory
    drawn, failures, began = Counter[str](), 0, time.monotonic()
    for seed in range(options.seed, options.seed + options.examples):
        example = Example(seed, Path(tempfile.mkdtemp(prefix=f"landing-{seed}-", dir=options.dir)).absolute())
        try:
            example.play()
            judge(example, drawn)
            shutil.rmtree(example.root)
        except (Disagreement, AssertionError) as error:
            failures += 1
            print(f"seed {seed}: {error} (see {example.root})", flush=True)
    for feature, count in sorted(drawn.items()):
        print(f"{count:6} with {feature}")
    print(f"{failures} of {options.examples} examples failed, in {time.monotonic() - began:.0f} s")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
