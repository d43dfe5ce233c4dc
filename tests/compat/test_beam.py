"""Jobs give the same results when Beam's private parts are gone or have changed."""

import sys
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.internal.gcp import auth
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.portability.api import beam_job_api_pb2 as api
from apache_beam.runners.portability.portable_runner import JobServiceHandle, PortableRunner
from apache_beam.runners.runner import PipelineState
from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.transforms import core, userstate

import recordmill
from recordmill import UsageError
from recordmill.compat import beam as compat
from recordmill.pipelines.runners import cluster
from recordmill.pipelines.runners.flags import BeamParser, separate
from recordmill.storage import files
from tests.deploy.conftest import emulator, no_real_accounts, use_bucket  # noqa: F401
from tests.oracle import shard_bytes

SPEC = {"features": {"id": {"type": "int64"}}}
ROWS = "id\n1\n2\n3\n"


def test_the_sampler_wakes_often_during_a_local_job_only():
    with compat.prompt_bundles():
        assert StateSampler("", None).sampling_period_ms == compat.SAMPLING_MILLISECONDS
    assert StateSampler("", None).sampling_period_ms == 200


def test_signatures_are_remembered_during_a_local_job_only_and_as_beam_finds_them():
    class Own(beam.DoFn):
        def process(self, element, window=beam.DoFn.WindowParam):
            yield element

    usual = core.get_function_args_defaults
    with compat.less_introspection():
        assert core.get_function_args_defaults is not usual
        for function in Own().process, Own().process, Own.process:
            assert core.get_function_args_defaults(function) == usual(function)
    assert core.get_function_args_defaults is usual


def test_state_is_still_found_after_a_dofn_that_has_none():
    seen = userstate.BagStateSpec("seen", beam.coders.VarIntCoder())

    class Stateful(beam.DoFn):
        def process(self, element, state=beam.DoFn.StateParam(seen)):  # noqa: B008
            yield element

    borrower = beam.DoFn()
    borrower.process = Stateful().process
    with compat.less_introspection():
        found = [
            userstate.get_dofn_specs(each)[0] for each in [beam.DoFn(), Stateful(), borrower] * 2
        ]
    assert found == [set(), {seen}, {seen}] * 2


def test_a_beam_that_inspects_otherwise_is_left_alone(monkeypatch):
    monkeypatch.delattr(core, "get_function_args_defaults")
    with compat.less_introspection():
        assert not hasattr(core, "get_function_args_defaults")


@pytest.mark.parametrize("change", ["moved", "other defaults"])
def test_a_job_runs_with_another_sampler(change, convert, write, monkeypatch):
    expected = shard_bytes(convert(write(ROWS), SPEC))
    if change == "moved":
        monkeypatch.setitem(sys.modules, StateSampler.__module__, None)
    else:
        monkeypatch.setattr(StateSampler.__init__, "__defaults__", (None, 50))
    usual = StateSampler.__init__.__defaults__
    with compat.prompt_bundles():
        assert StateSampler.__init__.__defaults__ == usual
    assert shard_bytes(convert(write(ROWS), SPEC)) == expected


@pytest.fixture
def s3(use_bucket, emulator):  # noqa: F811
    """A bucket, and the options without which it cannot be reached."""
    bucket = emulator("s3")
    endpoint = bucket.environment["AWS_ENDPOINT_URL"]
    return bucket, {
        "s3_endpoint_url": endpoint,
        "s3_access_key_id": "a",
        "s3_secret_access_key": "b",
    }


@pytest.fixture
def hidden_storage_options(monkeypatch):
    monkeypatch.setattr(compat, "FileSystems", SimpleNamespace(set_options=lambda options: None))
    monkeypatch.setattr(compat, "launcher_options", None)
    yield
    compat.worker_options.cache_clear()


@pytest.fixture
def moved_s3_client(monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam.io.aws.clients.s3.boto3_client", None)


@pytest.mark.parametrize("change", ["hidden_storage_options", "moved_s3_client"])
def test_a_job_still_reaches_the_store_that_its_options_name(change, s3, convert, write, request):
    bucket, options = s3
    expected = shard_bytes(convert(write(ROWS), SPEC))
    request.getfixturevalue(change)
    flags = [f"--{name}={value}" for name, value in options.items()]
    recordmill.convert(write(ROWS), f"{bucket.url}/{change}", spec=SPEC, beam_options=flags)
    assert bucket.shards(change) == expected


def test_a_worker_still_reaches_that_store(s3, hidden_storage_options, monkeypatch):
    bucket, options = s3
    monkeypatch.setattr(RuntimeValueProvider, "runtime_options", options)  # as a worker starts
    files.write(f"{bucket.url}/worker/a", b"x")
    assert bucket.below("worker") == {"a": b"x"}
    assert compat.storage_options() is compat.storage_options()


def test_without_the_validator_a_bad_dataflow_option_is_refused_later(monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam.options.pipeline_options_validator", None)
    # Beam's own validation would ask Cloud Storage about the bucket.
    monkeypatch.setattr(
        beam.options.pipeline_options.GoogleCloudOptions,
        "_handle_temp_and_staging_locations",
        lambda *_: [],
    )
    flags = "--runner=DataflowRunner --project=1234 --region=r --temp_location=gs://bucket/t"
    options = PipelineOptions(flags.split())
    cluster.check(options, ["gs://bucket/a"])
    with pytest.raises(UsageError, match="not project number"):
        cluster.run(pytest.fail, options, True, print)


def test_dataflow_is_asked_with_beams_credentials_or_else_the_default_ones(monkeypatch):
    adapter = auth._ApitoolsCredentialsAdapter("impersonated")
    monkeypatch.setattr(auth, "get_service_credentials", lambda options: adapter)
    monkeypatch.setattr("google.auth.default", lambda scopes: ("default", None))
    assert compat.google_credentials(PipelineOptions([])) == "impersonated"
    monkeypatch.delattr(auth, "get_service_credentials")
    assert compat.google_credentials(PipelineOptions([])) == "default"


class JobServer:
    """Offers some of Flink's options, and opens no port."""

    is_stopped = False

    def start(self):
        return self

    def stop(self):
        self.is_stopped = True

    def DescribePipelineOptions(self, request, timeout):
        retries = api.PipelineOptionDescriptor(name="number_of_execution_retries")
        size = api.PipelineOptionDescriptor(name="max_bundle_size", type="INTEGER")
        switch = api.PipelineOptionDescriptor(name="faster_copy", type="BOOLEAN")
        return api.DescribePipelineOptionsResponse(options=[retries, size, switch])


class Runner(PortableRunner):
    """Connects as Beam does, and notes the retries that the job server would be sent."""

    def __init__(self):
        super().__init__()
        self.server = JobServer()

    def default_job_server(self, options):
        return self.server

    def connect(self, options):
        return self.create_job_service(options)

    def run_pipeline(self, pipeline, options):
        self.sent = sent = dict(self.connect(options).get_pipeline_options())
        self.retries = sent.get("beam:option:number_of_execution_retries:v1")
        return SimpleNamespace(wait_until_finish=lambda: PipelineState.DONE)


class RenamedMethods(Runner):
    default_job_server = create_job_service = None

    def connect(self, options):
        return JobServiceHandle(self.server, options)


class OtherHandle(Runner):
    def create_job_service_handle(self, service, options):
        return SimpleNamespace(
            get_pipeline_options=JobServiceHandle(service, options).get_pipeline_options
        )


def submit(runner, *flags):
    options = PipelineOptions(["--environment_type=LOOPBACK", *flags], runner=runner)
    cluster.run(lambda pipeline: pipeline | beam.Impulse(), options, True, print)
    return runner


def test_a_job_server_gets_defaults_and_no_slips_and_is_stopped():
    runner = submit(Runner())
    assert (runner.retries, runner.server.is_stopped) == ("3", True)
    assert submit(runner, "--number_of_execution_retries=0").retries == "0"
    with pytest.raises(UsageError, match='Did you mean "--number_of_execution_retries"'):
        submit(runner, "--number_of_execution_retrys=0")
    assert not {"default_job_server", "create_job_service"} & set(vars(runner))


def test_a_job_servers_options_take_their_values_after_a_space():
    def sent(text):
        inputs, flags = separate(f"a.csv --runner FlinkRunner {text}".split(), ["--shuffle"])
        found = submit(Runner(), *flags[2:]).sent
        return inputs, [found[f"beam:option:{n}:v1"] for n in ("max_bundle_size", "faster_copy")]

    assert sent("--faster_copy --max_bundle_size -1 b.csv") == (["a.csv", "b.csv"], ["-1", True])
    assert sent("--max_bundle_size 9") == (["a.csv"], ["9", False])
    for text, message in [
        ("--faster_copy s3://logs/b.csv", "may be an input, or the value of --faster_copy"),
        ("--faster_copy true", 'is a switch, and was given "true"'),
        ("--max_bundle_size", "needs a value"),
        ("--max_bundle_size many", "Give a whole number"),
        ("--max_bundel_size 9", 'Did you mean "--max_bundle_size"'),
        ("--shufle b.csv", 'Did you mean "--shuffle"'),
    ]:
        with pytest.raises(UsageError, match=message):
            sent(text)
    flags = ["--runner=FlinkRunner", "--flink_conf_dir"]
    assert separate([*flags, "/etc", "a"], []) == (["a"], [flags[0], f"{flags[1]}=/etc"])


@pytest.mark.parametrize("kind", [RenamedMethods, OtherHandle])
def test_without_the_hooks_a_job_is_submitted_with_the_users_options(kind, caplog):
    assert submit(kind(), "--number_of_execution_retries=5").retries == "5"
    assert "options are not checked and get no defaults" in caplog.text


def test_without_the_list_of_flags_the_user_is_told_what_to_pass(monkeypatch, caplog):
    def only_for_beam(options):
        if sys._getframe(1).f_globals is vars(compat):
            raise AttributeError("_flags")
        return vars(options)["_flags"]

    hidden = property(only_for_beam, lambda options, flags: vars(options).update(_flags=flags))
    monkeypatch.setattr(PipelineOptions, "_flags", hidden, raising=False)
    assert submit(Runner()).retries is None
    advice = caplog.text.partition("only if you pass them: ")[2].split()[0]
    assert submit(Runner(), advice).retries == "3"


def test_each_of_beams_flags_is_known_with_dashes_or_underscores():
    parsers = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    actions = parsers[0]._option_string_actions
    flags = sorted(set(actions) - {"-h", "--help"})
    assert "--machine_type" in flags  # an alias, which no public listing has
    parser = BeamParser(parents=parsers, add_help=False, allow_abbrev=False)
    for flag in flags:
        assert actions[parser.spelling(flag.replace("_", "-"))] is actions[flag]
    assert separate(["a", "--machine-type", "b", "c"], []) == (["a", "c"], ["--machine_type", "b"])
