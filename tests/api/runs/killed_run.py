"""A run that saves at every pause, and dies by SIGKILL in a given one of its calls of fsync.

That is after new records have been written, and before the header counts them.
"""

import json
import os
import signal
import sys

from pyxmc.api.runs import checkpoints
from pyxmc.inference import pacing, run
from tests.api.runs.cases import sample

if __name__ == "__main__":
    phase, saves, options = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
    checkpoints._SECONDS_BETWEEN_SAVES = 0.0
    pacing.next_piece = lambda *_: 3
    advance = run.Run.advance

    def fsync(file):
        global saves
        saves -= phase == "now"
        if saves == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*args):
        global phase
        phase = "now"
        advance(*args)

    os.fsync, run.Run.advance = fsync, watched
    sample(**options)
