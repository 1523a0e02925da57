"""A test case with a Slurm cluster of its own: two nodes on this machine's loopback."""

import os
import pwd
import shutil
import socket
import subprocess

from support.background import BackgroundCase

_PROGRAMS = {
    name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    for name in ("munged", "slurmctld", "slurmd", "sinfo", "srun", "sbatch")
}
NODES = ("left", "right")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class SlurmCase(BackgroundCase):
    def setUp(self):
        super().setUp()
        if missing := [name for name, path in _PROGRAMS.items() if path is None]:
            self.skipTest(f"Slurm is missing: {', '.join(missing)}")
        home = self.folder / "slurm"
        home.mkdir()
        user = pwd.getpwuid(os.getuid()).pw_name
        controller, *ports = free_ports(1 + len(NODES))
        settings = f"""
            ClusterName=test
            SlurmctldHost=localhost(127.0.0.1)
            SlurmctldPort={controller}
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={home}/munge
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            StateSaveLocation={home}
            SlurmdSpoolDir={home}/%n
            SlurmctldPidFile={home}/controller.pid
            SlurmdPidFile={home}/%n.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            MailProg=/bin/true
            SlurmdParameters=config_overrides
            PartitionName=all Nodes=ALL Default=YES
            """
        for node, port in zip(NODES, ports, strict=True):
            settings += f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2\n"
        self.configuration = self.write("slurm/slurm.conf", settings.replace("    ", ""))
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o600)
        files = [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        self.serve("munged", "--foreground", "--force", f"--socket={home}/munge", *files)
        self.wait_until((home / "munge").exists)
        self.serve("slurmctld", "-D")
        for node in NODES:
            self.serve("slurmd", "-D", "-N", node)
        self.wait_until(lambda: self.execute("sinfo", "-hNo", "%T", status=None).stdout.split() == ["idle"] * 2)

    def environment(self, changes=None):
        return super().environment({"SLURM_CONF": self.configuration} | (changes or {}))

    def serve(self, name, *arguments):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        daemon = subprocess.Popen(
            [_PROGRAMS[name], *arguments], env=self.environment(), start_new_session=True, **quiet
        )
        self.addCleanup(self.end, daemon)
