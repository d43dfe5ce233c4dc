"""A real Flink cluster on loopback: one job manager, and task managers of one slot each."""

import json
import os
import subprocess
import urllib.request
import zipfile

import psutil

from tests.deploy.processes import BUILD, ROOT, WORKER, free_port, stop, wait_for

FLINK = BUILD / "flink" / "pyflink"
JOB_SERVER = BUILD / "job-server" / "job-server.jar"
# These JVMs live for seconds, so the optimising compiler would only take CPU from the workers.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
OPENS = [
    f"--add-opens=java.base/{package}=ALL-UNNAMED"
    for package in ("java.lang", "java.nio", "java.util", "java.util.concurrent", "sun.nio.ch")
]
MEMORY = {
    "taskmanager.cpu.cores": 1,
    "taskmanager.memory.task.heap.size": "1g",
    "taskmanager.memory.managed.size": "512m",
    "taskmanager.memory.network.min": "256m",
    "taskmanager.memory.network.max": "256m",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.task.off-heap.size": "256m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}


class FlinkCluster:
    def __init__(self, folder):
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.processes = {}
        hosts = [
            "jobmanager.rpc.address",
            "jobmanager.bind-host",
            "rest.address",
            "rest.bind-address",
        ]
        hosts += ["taskmanager.host", "taskmanager.bind-host"]
        config = dict.fromkeys(hosts, "127.0.0.1") | MEMORY
        config |= {
            "rest.port": self.address.split(":")[1],
            "jobmanager.rpc.port": free_port(),
            "taskmanager.numberOfTaskSlots": 1,
            "io.tmp.dirs": folder,
            "web.tmpdir": folder,
            "heartbeat.interval": "2s",
        }
        (folder / "config.yaml").write_text("".join(f"{k}: {v}\n" for k, v in config.items()))
        worker = {
            "command": f"{ROOT}/deploy/flink/worker.py",
            "env": {"PATH": f"{WORKER}:{os.defpath}"},
        }
        self.options = {
            "flink_master": self.address,
            "flink_job_server_jar": str(JOB_SERVER),
            "parallelism": 2,
            "environment_type": "PROCESS",
            "environment_config": json.dumps(worker),
        }
        self.flags = ["--runner=FlinkRunner"]
        self.flags += [f"--{name}={value}" for name, value in self.options.items()]

    def __enter__(self):
        try:
            self.start("jobmanager", "entrypoint.StandaloneSessionClusterEntrypoint")
            self.start_task_manager("first")
            self.start_task_manager("second")
            wait_for(lambda: self.get("overview")["slots-total"] == 2, "two task managers")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            stop(process)

    def start_task_manager(self, name):
        self.start(name, "taskexecutor.TaskManagerRunner", f"-Dtaskmanager.resource-id={name}")

    def start(self, name, main, *arguments):
        logging = f"-Dlog4j.configurationFile={FLINK}/conf/log4j-console.properties"
        command = ["java", "-Xmx2g", *QUICK_JVM, *OPENS, logging]
        command += [f"-Dlog.file={self.folder}/{name}.log"]
        command += ["-cp", f"{FLINK}/lib/*:{JOB_SERVER}"]
        command += [f"org.apache.flink.runtime.{main}", "--configDir", self.folder, *arguments]
        self.spawn(name, command)

    def start_job_server(self):
        """One that outlives its jobs. Returns its address."""
        port = free_port()
        command = ["java", *QUICK_JVM, "-jar", JOB_SERVER, f"--flink-master={self.address}"]
        command += [f"--job-port={port}", "--artifact-port=0", "--expansion-port=0"]
        self.spawn("job-server", [*command, f"--artifacts-dir={self.folder}/artifacts"])
        return f"localhost:{port}"

    def without_upload(self):
        """A flag by which a job takes Beam from Flink's class path, where it is loaded once.

        Uploading the job server's jar, and loading its classes anew, costs each job seconds.
        """
        zipfile.ZipFile(empty := self.folder / "empty.jar", "w").close()
        return f"--files_to_stage={empty}"

    def spawn(self, name, command):
        with open(self.folder / f"{name}.out", "ab") as log:
            self.processes[name] = psutil.Popen(
                command, stdout=log, stderr=subprocess.STDOUT, cwd=self.folder
            )

    def get(self, path):
        with urllib.request.urlopen(f"http://{self.address}/{path}", timeout=30) as answer:
            return json.load(answer)

    def last_job(self):
        return max(self.get("jobs/overview")["jobs"], key=lambda job: job["start-time"])

    def tasks(self, job):
        """Each parallel part of each step, with the step's name added."""
        return [
            task | {"name": vertex["name"]}
            for vertex in self.get(f"jobs/{job['jid']}")["vertices"]
            for task in self.get(f"jobs/{job['jid']}/vertices/{vertex['id']}")["subtasks"]
        ]

    def task_managers(self):
        others = ("jobmanager", "job-server")
        return [n for n, own in self.processes.items() if n not in others and own.poll() is None]

    def python_workers(self, name):
        return self.processes[name].children()
