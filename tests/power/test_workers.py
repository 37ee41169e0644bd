import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import wellpowered as wp
from tests.power.toy import Mean

COMMAND = ("power", "migration", "--plates", "2,3", "--wells", 2, "--effects=-0.3", "--no-report")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


def test_processes_give_the_serial_table():
    serial, parallel = (
        wp.power.run(Mean(), replicates=50, rng=1, threads=threads, executor=executor).replicates
        for threads, executor in ((1, None), (2, "processes"))
    )
    pd.testing.assert_frame_equal(parallel, serial, check_exact=True)


def test_a_dask_worker_dies_and_the_table_is_the_same(client, tmp_path):
    fuse = tmp_path / "fuse"
    serial = wp.power.run(Mean(fuse=str(fuse)), {"subjects": [4, 8]}, 150, rng=1, threads=1)
    fuse.touch()
    survived = wp.power.run(Mean(fuse=str(fuse)), {"subjects": [4, 8]}, 150, rng=1, executor=client)
    assert not fuse.exists()
    pd.testing.assert_frame_equal(survived.replicates, serial.replicates, check_exact=True)


def test_the_command_runs_on_a_scheduler(cli, client, tmp_path):
    cli(*COMMAND, "--replicates", 10, "--out", tmp_path / "local")
    cli(*COMMAND, "--replicates", 10, "--out", tmp_path / "dask", "--scheduler", client.scheduler.address)
    assert (tmp_path / "dask/replicates.csv").read_bytes() == (tmp_path / "local/replicates.csv").read_bytes()


def test_a_killed_command_resumes(cli, tmp_path):
    command = [*map(str, COMMAND), "--replicates", "150", "--threads", "1", "--out"]
    cli(*command, tmp_path / "whole")
    checkpoint = tmp_path / "killed/checkpoint.jsonl"
    with subprocess.Popen([sys.executable, "-m", "wellpowered", *command, checkpoint.parent]) as process:
        while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_size > 2000):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "different settings ('sigma_bio')" in cli(*command, checkpoint.parent, "--sigma-bio", 0.2, status=2)
    assert "Resuming" in cli(*command, checkpoint.parent)
    assert (tmp_path / "killed/replicates.csv").read_bytes() == (tmp_path / "whole/replicates.csv").read_bytes()
    assert {path.name for path in checkpoint.parent.iterdir()} == {"power.csv", "replicates.csv", "run.json"}
