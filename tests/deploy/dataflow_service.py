"""A stand-in for Dataflow's REST service that really runs what is submitted to it.

As a worker does, it takes nothing from the launcher but the job and the files staged in the
bucket: it installs the staged packages in a clean environment, and runs the staged pipeline there.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlparse

from tests.deploy.processes import BUILD, run

UV = Path(sys.executable).with_name("uv")
# Workers and their compiled kernels are kept until the wheel is built again.
WORKERS = BUILD / "worker-wheel" / "dataflow"


def is_running(job):
    return job["currentState"] == "JOB_STATE_RUNNING"


class DataflowService:
    """On `localhost`, Beam would skip its validation and its defaults for the service. At any
    other address it allows no port but 80, which is free in a network namespace, and it speaks
    plain HTTP only to an endpoint with `sandbox` in it.
    """

    def __init__(self, bucket, folder, port=80):
        self.bucket, self.folder = bucket, folder
        self.refusals = iter(())  # HTTP statuses for the next questions
        self.jobs, self.messages, self.counters, self.threads = {}, {}, {}, []
        self.may_start = threading.Event()
        self.may_start.set()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.answer(service.create(job, urlparse(self.path).path))

            def do_GET(self):
                name, _, part = urlparse(self.path).path.partition("/jobs/")[2].partition("/")
                status = next(service.refusals, 404 if name and name not in service.jobs else 200)
                if status != 200:
                    self.answer({"error": {"code": status, "message": "refused"}}, status)
                elif not name:
                    self.answer({"jobs": [*filter(is_running, service.jobs.values())]})
                else:
                    messages = {"jobMessages": service.messages[name]}
                    self.answer({"": service.jobs[name], "messages": messages}.get(part, {}))

            def answer(self, body, status=200):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        address = "127.0.0.1" + f":{self.server.server_port}" * (port != 80)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        self.options = {
            "project": "my-project",
            "region": "europe-west1",
            "temp_location": f"{bucket.url}/temp",
            "dataflow_endpoint": f"http://{address}/sandbox",
        }
        self.flags = ["--runner=DataflowRunner", "--no_auth"]
        self.flags += [f"--{name}={value}" for name, value in self.options.items()]

    def close(self):
        self.finish()
        self.server.shutdown()
        self.server.server_close()

    def finish(self):
        self.may_start.set()
        for thread in self.threads:
            thread.join()

    def create(self, job, path):
        assert path == "/sandbox/v1b3/projects/my-project/locations/europe-west1/jobs"
        name = f"job-{len(self.jobs) + 1}"
        self.jobs[name] = job | {"id": name, "currentState": "JOB_STATE_RUNNING"}
        self.messages[name] = []
        self.threads.append(threading.Thread(target=self.execute, args=[self.jobs[name]]))
        self.threads[-1].start()
        return dict(self.jobs[name])

    def cancel(self, name):
        """Only of a job that has not started."""
        self.jobs[name]["currentState"] = "JOB_STATE_CANCELLED"

    def execute(self, job):
        self.may_start.wait()
        if not is_running(job):
            return
        try:
            self.counters[job["id"]] = self.work(job)
            job["currentState"] = "JOB_STATE_DONE"
        except Exception as error:
            report = {"messageImportance": "JOB_MESSAGE_ERROR", "messageText": str(error)}
            self.messages[job["id"]].append(report | {"time": datetime.now(UTC).isoformat()})
            job["currentState"] = "JOB_STATE_FAILED"

    def fetch(self, url):
        return self.bucket.contents()[url.removeprefix(f"{self.bucket.url}/")]

    def staged_files(self, job):
        """The pipeline, and the files that its one environment tells a worker to fetch."""
        from apache_beam.portability.api import beam_runner_api_pb2 as api

        content = self.fetch(job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"])
        [environment] = api.Pipeline.FromString(content).components.environments.values()
        staged = {"pipeline.pb": content}
        for artifact in environment.dependencies:
            name = api.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name
            staged[name] = self.fetch(api.ArtifactUrlPayload.FromString(artifact.type_payload).url)
        return staged

    def work(self, job):
        folder, staged = self.folder / job["id"], self.staged_files(job)
        folder.mkdir()
        for name, content in staged.items():
            (folder / name).write_bytes(content)
        options = job["environment"]["sdkPipelineOptions"]["options"]
        (folder / "options.json").write_text(json.dumps(options))
        python = self.install(
            [folder / name for name in staged["extra_packages.txt"].decode().split()]
        )
        environment = self.bucket.environment | {
            "PATH": os.defpath,
            "NO_GCE_CHECK": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NUMBA_CACHE_DIR": str(WORKERS / "kernels"),
        }
        script = Path(__file__).with_name("dataflow_worker.py")
        done = subprocess.run(
            [python, "-I", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads((folder / "counters.json").read_text())

    def install(self, packages):
        """Beam's image has Beam; all else comes from the packages and what they require."""
        name = hashlib.sha256(b"".join(path.read_bytes() for path in packages)).hexdigest()[:12]
        python, mark = WORKERS / name / "bin" / "python", WORKERS / name / "installed"
        if not mark.exists():
            run(UV, "venv", "--offline", "--clear", "--python", sys.executable, WORKERS / name)
            beam = f"apache-beam[gcp]=={version('apache-beam')}"
            # Constraints add nothing; they keep to the versions that are in the cache.
            offline = ["--offline", "--constraints", BUILD / "worker-wheel" / "versions.txt"]
            run(UV, "pip", "install", "--quiet", *offline, "--python", python, beam, *packages)
            mark.touch()
        return python
