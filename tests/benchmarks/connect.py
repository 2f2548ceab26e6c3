"""The default model's fit over Spark Connect and in a local session, on 5M rows of simulated music logs."""

import sys
from pathlib import Path

import swayrec
from swayrec.spark.session import ONE_MACHINE
from tests.benchmarks.logs import default_music_settings
from tests.benchmarks.timing import Ratio, timed
from tests.deployment import processes
from tests.simulate.music import Library


def run(folder):
    def fit(name, env):
        command = sys.executable, "-m", __name__, folder / name
        return float(processes.run(*command, cwd=processes.ROOT, env=env).stdout.split()[-1])

    classic = fit("classic", processes.environment())
    alike = ONE_MACHINE | {"spark.driver.memory": "4g"}
    with processes.connect_server(folder, java_options="", **alike) as env:
        yield Ratio(
            "fit, blend, 5M rows, Spark Connect", "a classic session", fit("connect", env), classic, 1 / 1.3
        )


if __name__ == "__main__":
    swayrec.fit(default_music_settings(Path(sys.argv[1], "warm"), Library(1000, users=1000)))
    config = default_music_settings(Path(sys.argv[1]), Library(users=101_932))
    print(timed(lambda: swayrec.fit(config))[0])
